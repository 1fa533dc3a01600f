"""The decision log on SQLite and on PostgreSQL: `python -m benchmarks.log [--rows N]`.

The pods and policies are those of ../shared/bench. The peer of storing is the work that a webhook worker
does for the same decisions in the same run: parsing, deciding, replying and appending, without HTTP.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from statistics import median
from typing import IO

import click
import orjson

from admission.cluster.offline import NoCluster
from admission.datadir import DataDir
from admission.documents.reader import read_text
from admission.engine import decide
from admission.linking import compile_release
from admission.reply import response
from admission.review import Phase, Review
from admission.spool import segments
from admission.spool.batch import Packer
from admission.spool.writer import SpoolWriter
from benchmarks.workload import BENCH
from devtools.environment import clean_environment
from devtools.postgres import Postgres

BATCH = 500
USERS = 50
PAGES: dict[str, dict[str, str]] = {
    "no filter": {},
    "namespace": {"namespace": "team-7"},
    "name": {"name": "good-1", "kind": "Pod"},
    "user": {"user": "user-7"},
    "policy": {"policy": "disallow-host-path"},
    "result": {"result": "denied"},
    "a rare result": {"result": "error"},
    "release and time": {"release": "1", "since": "1d", "until": "10s"},
    "three filters": {"namespace": "team-7", "user": "user-7", "result": "denied"},
    "policy and namespace": {"policy": "disallow-host-path", "namespace": "team-7"},
    "filters that exclude each other": {"namespace": "team-7", "operation": "DELETE"},
    "a rare name prefix": {"name": "none-*"},
}


@click.command()
@click.option("--rows", type=click.IntRange(BATCH), default=100_000)
@click.option("--here", is_flag=True, hidden=True, help="Measure the database that the environment names.")
def main(rows: int, here: bool) -> None:
    if here:
        return _measure(rows)
    with Postgres() as postgres:
        for name, variables in (("SQLite", {}), ("PostgreSQL", {"DATABASE_URL": postgres.create_database()})):
            click.echo(f"\n### The log on {name}, {rows:,} decisions\n\n| Measure | Figure |\n| --- | --- |")
            with tempfile.TemporaryDirectory(prefix="gatehouse-bench-") as folder:
                command = [sys.executable, "-m", "benchmarks.log", "--here", f"--rows={rows}"]
                subprocess.run(
                    command, env=clean_environment(GATEHOUSE_DATA_DIR=folder, **variables), check=True
                )
    return None


def _measure(rows: int) -> None:
    from portal.startup import start

    start(create=True)
    _fill(rows)
    _time_pages()
    _export(rows)
    _export(rows, "--full")


class _Clocks:
    def __init__(self) -> None:
        self.cpu: Counter[str] = Counter()
        self.wall: Counter[str] = Counter()

    @contextmanager
    def of(self, name: str) -> Iterator[None]:
        cpu, wall = time.process_time_ns(), time.perf_counter_ns()
        yield
        self.cpu[name] += time.process_time_ns() - cpu
        self.wall[name] += time.perf_counter_ns() - wall


def _fill(rows: int) -> None:
    from portal.log.models import Usage
    from portal.log.storing import store

    files = sorted((BENCH / "policies").glob("*.yaml"))
    release = compile_release([d for f in files for d in read_text(f.read_text(), f.name).documents], 1)
    folder, cluster, clocks = DataDir.from_environment().spool, NoCluster(), _Clocks()
    writer, users = SpoolWriter(folder), random.Random(1)
    maker = [sys.executable, str(BENCH / "make-pods"), str(rows), "--reviews"]
    stored = 0
    with subprocess.Popen(maker, stdout=subprocess.PIPE) as pods:
        for lines in _batches(pods.stdout):
            decisions = []
            with clocks.of("decide"):
                for line in lines:
                    request = orjson.loads(line)["request"]
                    request["userInfo"]["username"] = f"user-{users.randrange(USERS)}"
                    decisions.append(decide(release, Review(request, Phase.VALIDATE), cluster))
                    orjson.dumps(response(decisions[-1]))
            with clocks.of("append"):
                for decision in decisions:
                    writer.append(decision, release)
            writer.upkeep()
            with clocks.of("pack"):
                packer = Packer("benchmark")
                for name in segments.names_in(folder):
                    packer.add(folder / name)
                body = json.dumps([packer.message()])  # as Celery does
            with clocks.of("store"):
                stored += store(json.loads(body)[0])
            for name in packer.names:
                (folder / name).unlink()
    writer.close()
    assert stored == rows
    each = ", ".join(f"{name} {cpu / rows / 1000:.0f}" for name, cpu in clocks.cpu.items())
    _report("CPU a decision, in µs", f"{each} (without a database server's own)")
    storing = rows * 1e9 / (clocks.wall["pack"] + clocks.wall["store"])
    answering = rows * 1e9 / (clocks.wall["decide"] + clocks.wall["append"])
    _report("packed and stored a second", f"{storing:,.0f}: {storing / answering:.1f} times the peer's rate")
    _report(
        "bytes a decision", f"{_bytes_on_disk() // rows:,}, estimated as {Usage.objects.get().size // rows:,}"
    )


def _batches(lines: IO[bytes] | None) -> Iterator[list[bytes]]:
    return iter(lambda: list(islice(lines or (), BATCH)), [])


def _bytes_on_disk() -> int:
    from django.db import connection

    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        else:
            cursor.execute("SELECT pg_database_size(current_database())")
        return int(cursor.fetchone()[0])


def _time_pages() -> None:
    from django.contrib.auth.models import User
    from django.db import connection
    from django.test import Client

    from admission.spool.settings import LogSettings
    from portal.log.models import Decision
    from portal.log.retention import prune

    # A running system has statistics: from retention on SQLite, and from autovacuum on PostgreSQL.
    list(prune(LogSettings()))
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")
    client = Client(SERVER_NAME="localhost")
    client.force_login(User.objects.create(username="benchmark", is_staff=True, is_superuser=True))
    early = Decision.objects.order_by("id")[BATCH - 1].id.hex
    for name, filters in (
        PAGES | {"one of the last": {"before": early}, "one decision": {"id": early}}
    ).items():
        seconds = []
        for _ in range(5):
            started = time.perf_counter()
            assert client.get("/admin/log/decision/", filters, follow=True).status_code == 200
            seconds.append(time.perf_counter() - started)
        _report(f"page: {name}", f"{median(seconds):.3f} s")


def _export(rows: int, *flags: str) -> None:
    started = time.perf_counter()
    peak = lines = 0
    with subprocess.Popen(
        [sys.executable, "-m", "portal", "decisions", *flags], stdout=subprocess.PIPE
    ) as export:
        for batch in _batches(export.stdout):
            lines += len(batch)
            peak = max(peak, _peak_kilobytes(export.pid))
    assert (export.returncode, lines) == (0, rows)
    _report(
        " ".join(("export", *flags)), f"{time.perf_counter() - started:.1f} s, {peak / 1000:.0f} MB at most"
    )


def _peak_kilobytes(pid: int) -> int:
    # `getrusage` would count the memory that the child shared with us before it started its program.
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return max((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), default=0)


def _report(name: str, figure: str) -> None:
    click.echo(f"| {name} | {figure} |")


if __name__ == "__main__":
    main()
