"""Replay's CPU beside the webhook's, on SQLite and PostgreSQL: `python -m benchmarks.replay [--rows N]`.

The pods and policies are those of ../shared/bench, with one mutator, so each request makes two decisions.
The peer is a running webhook that answers those calls over TLS, and so fills the log.
Replay runs as its jobs do, one part after another. The exit status is 1 if it is slower than the peer.
"""

import resource
import subprocess
import sys
import time

import click

from admission.documents.document import Document
from admission.values import with_value
from benchmarks.contenders import Contender
from benchmarks.load import answered, send
from benchmarks.tables import micro, print_table
from benchmarks.workload import Workload, pods, review_body
from devtools.environment import clean_environment
from devtools.gatehouse import Gatehouse
from devtools.postgres import Postgres

BATCH = 500
"""Requests that are under way at once."""
LABEL = ("metadata", "labels", "cost-centre")


@click.command()
@click.option("--rows", type=click.IntRange(100), default=20_000, help="The number of decisions.")
@click.option("--peer", type=float, hidden=True, help="Replay the log that the environment names.")
def main(rows: int, peer: float | None) -> None:
    if peer is not None:
        sys.exit(0 if _measure(rows // 2, peer) else 1)
    statuses = []
    with Postgres() as postgres:
        for variables in ({}, {"DATABASE_URL": postgres.create_database()}):
            with Gatehouse("--workers=1", env=variables) as gatehouse:
                seconds = _answer(gatehouse, rows // 2)
                gatehouse.stop()
                command = [sys.executable, "-m", "benchmarks.replay", f"--peer={seconds}", f"--rows={rows}"]
                environment = clean_environment(GATEHOUSE_DATA_DIR=str(gatehouse.data), **variables)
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


def _answer(gatehouse: Gatehouse, requests: int) -> float:
    """Gives the webhook's CPU seconds for both calls of a request."""
    gatehouse.publish(Workload().policies, _mutator("shared").body)
    mutating, validating = (Contender(phase, gatehouse, phase) for phase in ("mutate", "validate"))
    manifests = pods(requests)
    with validating.counting(requests):
        for start in range(0, requests, BATCH):
            some = manifests[start : start + BATCH]
            answered(send(mutating.endpoint, [review_body(pod) for pod in some]))
            answered(send(validating.endpoint, [review_body(with_value(p, LABEL, "shared")) for p in some]))
    return validating.answering_cpu


def _measure(requests: int, peer: float) -> bool:
    from django.db import connection

    from portal.startup import start

    start()
    labelled = (
        with_value(one.body, ("metadata", "labels"), {"edited": "yes"}) for one in Workload().documents
    )
    edited = list(map(Document, labelled))
    drafts = {
        "One validator changed": edited[:1],
        "Every validator changed": edited,
        "The mutator changed": [_mutator("other")],
    }
    spent = {name: _replay(documents, requests) / requests for name, documents in drafts.items()}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print_table(
        f"Replay of {requests:,} requests on {connection.display_name}, in {peak:.0f} MB",
        ("Draft", "CPU a request", "Times the webhook's rate"),
        [
            (name, micro(cpu), f"{peer / cpu:.2f}")
            for name, cpu in {"The webhook itself": peer, **spent}.items()
        ],
    )
    return max(spent.values()) <= peer


def _replay(documents: list[Document], requests: int) -> float:
    """CPU seconds, without a database server's own."""
    import tasks.replay  # noqa: F401
    from portal.jobs.models import Job
    from portal.jobs.runner import run_job
    from portal.people.access import local_access
    from portal.replay.jobs import start_replay
    from portal.replay.models import Replay
    from portal.store.drafts import save_documents

    saved = save_documents(documents, author=local_access())
    replay = start_replay(entry.draft for entry in saved.entries if entry.draft)
    started = time.process_time()
    while job := Job.objects.filter(slow=True, state=Job.State.QUEUED).last():
        run_job(job.pk)
    spent = time.process_time() - started
    result = Replay.objects.get(pk=replay.pk).result
    assert result and (result["total"], result["unknown"]) == (requests, 0), result
    return spent


if __name__ == "__main__":
    main()
