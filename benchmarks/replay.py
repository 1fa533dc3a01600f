"""Replay's rate beside the webhook's, on SQLite and PostgreSQL: `python -m benchmarks.replay [--rows N]`.

The pods and policies are those of ../shared/bench, with one mutator, so each request makes two decisions.
The peer is the webhook's WSGI application answering those calls in the same run, without TLS and HTTP.
Replay runs as its jobs do, one part after another. The exit status is 1 if it is slower than the peer.
"""

import io
import resource
import subprocess
import sys
import tempfile
import time
from itertools import islice
from typing import TYPE_CHECKING

import click
import orjson

from admission.cluster.connection import Connection
from admission.datadir import DataDir
from admission.documents.document import Document
from admission.documents.gathering import gather_policies
from admission.spool import segments
from admission.spool.batch import Packer
from admission.values import with_value
from benchmarks.workload import BENCH
from devtools.environment import clean_environment
from devtools.postgres import Postgres

if TYPE_CHECKING:
    from admission.webhook.wsgi import Application

BATCH = 250
"""Requests that are under way at once."""
LABEL = ("request", "object", "metadata", "labels", "cost-centre")
USER = {"username": "dev", "groups": ["developers"], "extra": {"credential-id": ["1"]}}


@click.command()
@click.option("--rows", type=click.IntRange(2), default=100_000, help="The number of decisions.")
@click.option("--here", is_flag=True, hidden=True, help="Measure the database that the environment names.")
def main(rows: int, here: bool) -> None:
    if here:
        sys.exit(0 if _measure(rows // 2) else 1)
    statuses = []
    with Postgres() as postgres:
        for name, variables in (("SQLite", {}), ("PostgreSQL", {"DATABASE_URL": postgres.create_database()})):
            click.echo(f"{name}, {rows:,} decisions")
            with tempfile.TemporaryDirectory(prefix="gatehouse-bench-") as folder:
                command = [sys.executable, "-m", "benchmarks.replay", "--here", f"--rows={rows}"]
                environment = clean_environment(GATEHOUSE_DATA_DIR=folder, **variables)
                statuses.append(subprocess.run(command, env=environment).returncode)
    sys.exit(max(statuses))


def _mutator(team: str) -> Document:
    rule = {
        "name": "add",
        "match": {"any": [{"resources": {"kinds": ["Pod"]}}]},
        "mutate": {"patchStrategicMerge": {"metadata": {"labels": {"+(cost-centre)": team}}}},
    }
    head = {"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "cost-centre"}}
    return Document(head | {"spec": {"rules": [rule]}})


def _measure(requests: int) -> bool:
    from portal.startup import start

    start(create=True)
    from portal.people.access import local_access
    from portal.store.importing import Request, import_documents

    policies = gather_policies([BENCH / "policies"]).documents
    import_documents([*policies, _mutator("shared")], Request(publish=True), local_access(), Connection())
    edited = [Document(with_value(one.body, ("metadata", "labels"), {"edited": "yes"})) for one in policies]
    drafts = {
        "one validator changed": edited[:1],
        "every validator changed": edited,
        "the mutator changed": [_mutator("other")],
    }
    peer = _answer_and_store(requests)
    click.echo(f"  {'the webhook':<28}{requests / peer:8,.0f} requests a CPU second")
    ratios = []
    for name, documents in drafts.items():
        cpu, wall = _replay(documents, requests)
        ratios.append(peer / cpu)
        click.echo(f"  {name:<28}{requests / cpu:8,.0f}: {ratios[-1]:.2f} times the webhook; {wall:.1f} s")
    click.echo(f"  {'peak memory':<28}{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:8,.0f} MB")
    return min(ratios) >= 1


def _answer_and_store(requests: int) -> float:
    """Gives the webhook's CPU seconds."""
    from admission.webhook.replica import Replica
    from admission.webhook.wsgi import Application
    from portal.log.storing import store
    from portal.store.releases import live_release

    data = DataDir.from_environment()
    replica = Replica(data, Connection())
    replica.release = live_release()
    application, cpu = Application(replica), 0.0
    maker = [sys.executable, str(BENCH / "make-pods"), str(requests), "--reviews"]
    with subprocess.Popen(maker, stdout=subprocess.PIPE) as pods:
        while lines := list(islice(pods.stdout or (), BATCH)):
            reviews = [with_value(orjson.loads(line), ("request", "userInfo"), USER) for line in lines]
            cpu += sum(_call(application, "/mutate", review) for review in reviews)
            cpu += sum(_call(application, "/validate", with_value(one, LABEL, "shared")) for one in reviews)
            replica.spool.upkeep()
            packer = Packer("benchmark")
            for name in segments.names_in(data.spool):
                packer.add(data.spool / name)
            store(packer.message())
            for name in packer.names:
                (data.spool / name).unlink()
    replica.close()
    return cpu


def _call(application: "Application", path: str, review: object) -> float:
    body = io.BytesIO(orjson.dumps(review))
    environ = {"REQUEST_METHOD": "POST", "PATH_INFO": path, "QUERY_STRING": "", "wsgi.input": body}
    started = time.process_time()
    application(environ, lambda *_: body.write)
    return time.process_time() - started


def _replay(documents: list[Document], requests: int) -> tuple[float, float]:
    """CPU seconds, without a database server's own, and seconds on the clock."""
    import tasks.replay  # noqa: F401
    from portal.jobs.models import Job
    from portal.jobs.runner import run_job
    from portal.people.access import local_access
    from portal.replay.jobs import start_replay
    from portal.replay.models import Replay
    from portal.store.drafts import save_documents

    saved = save_documents(documents, author=local_access())
    replay = start_replay(entry.draft for entry in saved.entries if entry.draft)
    cpu, wall = time.process_time(), time.perf_counter()
    while job := Job.objects.filter(slow=True, state=Job.State.QUEUED).last():
        run_job(job.pk)
    spent = time.process_time() - cpu, time.perf_counter() - wall
    result = Replay.objects.get(pk=replay.pk).result
    assert result and (result["total"], result["unknown"]) == (requests, 0), result
    return spent


if __name__ == "__main__":
    main()
