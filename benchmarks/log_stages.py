"""What `benchmarks.log` measures at each size of the log. Import this once Django is set up.

CPU time includes that of PostgreSQL and Redis.
"""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import click
import psutil
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client

from admission.documents.document import Document
from admission.values import with_value
from benchmarks.contenders import Contender
from benchmarks.load import answered, send
from benchmarks.traffic import LABEL, Traffic, drafts_of, mutator
from benchmarks.workload import Workload, pods, review_body
from devtools.environment import clean_environment
from devtools.gatehouse import COMMAND, Gatehouse
from devtools.process import Process
from portal.clusters.models import only_cluster
from portal.config import config
from portal.jobs.models import Job
from portal.log.models import Decision
from portal.replay.jobs import start_replay
from portal.replay.models import Replay

PEER_REQUESTS = 1500
WORKERS = 2
# Each filter where it matches many and where it matches few or none, then filters together.
PAGES = """
    since=1h since=1d&until=10m until=2020-01-01 namespace=team-7 namespace=none kind=Pod kind=None
    user=user-7 user=none name=none name=web-* name=web-a* name=web-a0-* name=batch-* name=none-*
    policy=cost-centre policy=disallow-host-path policy=none result=allowed result=denied result=patched
    result=warned result=audited result=error release=1 release=2 phase=mutate phase=validate
    operation=CREATE operation=DELETE namespace=team-7&user=user-7&result=denied
    policy=disallow-host-path&namespace=team-7 name=web-*&result=error name=batch-*&namespace=team-7
    kind=Pod&phase=mutate&operation=DELETE kind=Pod&release=2 policy=cost-centre&user=none
    name=batch-*&kind=Pod phase=mutate&result=denied phase=validate&result=patched
    phase=validate&policy=cost-centre phase=mutate&policy=disallow-host-path
"""


@dataclass
class Spent:
    cpu: float = 0
    wall: float = 0
    workers: int = 0
    """Of a replay, those that took a part."""


@dataclass
class Stage:
    rows: int
    storing: Spent
    """Since the log was empty."""
    size: int
    webhook: Spent
    """For one call."""
    pages: dict[str, float]
    export: Spent = field(default_factory=Spent)
    export_megabytes: float = 0
    replays: dict[str, Spent] = field(default_factory=dict)


class Stages:
    def __init__(self, rows: int, peer: Gatehouse, variables: dict[str, str], servers: list[int]) -> None:
        self.database = connection.display_name
        self._peer, self._variables, self._servers = peer, variables, servers
        self._started = time.monotonic()
        self._traffic, self._storing = Traffic(rows), Spent()
        self._client = Client(SERVER_NAME="localhost")
        self._client.force_login(User.objects.create(username="benchmark", is_staff=True, is_superuser=True))
        peer.publish(Workload().policies, mutator().body)
        self._answer(PEER_REQUESTS // 10)  # the first calls fill caches

    def measure(self, rows: int, *, every_draft: bool) -> Stage:
        """Without `every_draft`, only the dearest is replayed."""
        self._fill(rows)
        rows, storing = 2 * self._traffic.requests, Spent(**vars(self._storing))
        stage = Stage(rows, storing, _bytes_on_disk(), self._answer(PEER_REQUESTS), self._pages())
        edited = [Document(with_value(one.body, LABEL, "edited")) for one in Workload().documents]
        drafts = (
            {"one validator changed": edited[:1], "every validator changed": edited} if every_draft else {}
        )
        for name, documents in (drafts | {"the mutator changed": [mutator("other")]}).items():
            stage.replays[name] = self._replay(name, documents)
        self._export(stage)
        return stage

    def _fill(self, rows: int) -> None:
        for number, _ in enumerate(self._traffic.batches(rows)):
            with self._counting(self._storing):
                self._traffic.ship()
            if number % 100 == 0:
                self._say(f"stored {2 * self._traffic.requests:,} of {rows:,}")
        # A running system has statistics from autovacuum.
        if connection.vendor == "postgresql":
            connection.cursor().execute("VACUUM ANALYZE")

    def _answer(self, requests: int) -> Spent:
        self._say("calling the webhook")
        mutating, validating = (Contender(phase, self._peer, phase) for phase in ("mutate", "validate"))
        manifests = pods(requests, seed=time.time_ns())
        first = [review_body(pod) for pod in manifests]
        second = [review_body(with_value(pod, LABEL, "shared")) for pod in manifests]
        with validating.counting(2 * requests):
            started = time.perf_counter()
            answered(send(mutating.endpoint, first) + send(validating.endpoint, second))
            wall = time.perf_counter() - started
        return Spent(validating.answering_cpu, wall / validating.calls)

    def _pages(self) -> dict[str, float]:
        early = Decision.objects.order_by("id")[100]
        pages = {}
        for query in (*PAGES.split(), f"name={early.name}", f"id={early}", f"before={early}"):
            tries = [Spent() for _ in range(3)]
            for spent in tries:
                with self._counting(spent):
                    assert self._client.get(f"/admin/log/decision/?{query}", follow=True).status_code == 200
            pages[query] = median(spent.wall for spent in tries)
            self._say(f"page {query}: {pages[query]:.3f} s")
        return pages

    def _replay(self, name: str, documents: list[Document]) -> Spent:
        command = [*COMMAND, "worker", "--job-workers=0", f"--slow-job-workers={WORKERS}", "--no-scheduler"]
        drafts, spent = drafts_of(documents), Spent()
        with Process(command, config.data.root / "worker.log", env=self._variables) as process:
            process.wait_ready(lambda: len(psutil.Process(process.pid).children()) == WORKERS)
            with self._counting(spent, process.pid):
                number = start_replay(only_cluster(), drafts).pk
                while (replay := Replay.objects.get(pk=number)).state == Job.State.RUNNING:
                    running = replay.parts.filter(job__state=Job.State.RUNNING).count()
                    spent.workers = max(spent.workers, running, 1)
                    if int(time.monotonic()) % 15 == 0:
                        self._say(f"replay, {name}: {replay.percent}%")
                    time.sleep(1)
        result = replay.result
        assert result, replay.error
        assert (result["total"], result["unknown"]) == (self._traffic.requests, 0), result
        self._say(f"replay, {name}: {spent.cpu:.1f} s of CPU in {spent.wall:.1f} s")
        return spent

    def _export(self, stage: Stage) -> None:
        self._say("exporting")
        command, env, lines = [*COMMAND, "decisions", "--full"], clean_environment(**self._variables), 0
        with (
            self._counting(stage.export),
            subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as export,
        ):
            assert export.stdout
            while block := export.stdout.read(1 << 22):
                lines += block.count(b"\n")
                stage.export_megabytes = max(stage.export_megabytes, peak_megabytes(export.pid))
        assert (export.returncode, lines) == (0, stage.rows)

    @contextmanager
    def _counting(self, spent: Spent, *others: int) -> Iterator[None]:
        """This process, its children that end meanwhile, the servers and these others."""

        def cpu() -> float:
            own = time.process_time() + sum(psutil.Process().cpu_times()[2:4])
            return own + sum(map(cpu_of_family, (*self._servers, *others)))

        before, started = cpu(), time.perf_counter()
        yield
        spent.wall += time.perf_counter() - started
        spent.cpu += cpu() - before

    def _say(self, text: str) -> None:
        click.echo(f"{time.monotonic() - self._started:5.0f} s  {text}", err=True)


def peak_megabytes(pid: int) -> float:
    # `getrusage` would count the memory that a child shared with us before it started its program.
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return max((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), default=0) * 1024 / 1e6


def cpu_of_family(pid: int) -> float:
    seconds = 0.0
    with suppress(psutil.NoSuchProcess, FileNotFoundError):
        seconds += sum(psutil.Process(pid).cpu_times()[:4])
        # psutil would read every process of the machine to find them.
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        seconds += sum(cpu_of_family(int(child)) for child in children)
    return seconds


def _bytes_on_disk() -> int:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        else:
            cursor.execute("SELECT pg_database_size(current_database())")
        return int(cursor.fetchone()[0])
