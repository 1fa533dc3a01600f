"""The jobs that write after the reply. Each starts by itself when it is needed, one run at a time."""

from functools import partial

from admission.values import JsonObject
from portal.cluster_policies.shadow import may_write
from portal.config import config
from portal.generation import queue_runner, reconciling, syncing
from portal.generation.models import Generator
from portal.generation.session import open_session
from portal.jobs.handlers import Attempt, JobFailed, job
from portal.jobs.models import Job

AT_ONCE = 0.01
IDLE_SHARE = 5
"""A search rests this many times as long as it took, so that a large cluster is asked less often."""


def _may_write() -> bool:
    return config.connection.has_cluster and may_write()


def _rested(name: str, seconds: float) -> float:
    last = Job.objects.filter(name=name, state=Job.State.DONE).values_list("result", flat=True).first()
    return max(seconds, IDLE_SHARE * float((last or {}).get("seconds", 0)))


def _sync_period() -> float | None:
    followed = Generator.objects.exclude(synchronize=False, removed=False)
    if not _may_write() or not followed.exists():
        return None
    return _rested("generate-sync", config.generation.sync_seconds)


def _reconcile_period() -> float | None:
    live = Generator.objects.filter(removed=False)
    if not _may_write() or not live.exists():
        return None
    if live.filter(swept=False).exists():
        return AT_ONCE
    return _rested("generate-reconcile", config.generation.reconcile_seconds)


@job("generate", every=lambda: AT_ONCE if _may_write() and queue_runner.due().exists() else None)
def generate(attempt: Attempt) -> JsonObject:
    """The other two only queue work for this one."""
    if not may_write():
        return {}
    with open_session(partial(attempt.progress, 0)) as session:
        return {"tried": queue_runner.run_slice(session)}


@job("generate-sync", every=_sync_period)
def sync(attempt: Attempt) -> JsonObject:
    with open_session(partial(attempt.progress, 0)) as session:
        return {"queued": syncing.queue_differences(session), "seconds": session.seconds}


@job("generate-reconcile", every=_reconcile_period, slow=True)
def reconcile(attempt: Attempt) -> JsonObject:
    with open_session(partial(attempt.progress, 0)) as session:
        queued, errors = reconciling.reconcile(session)
    if errors:
        raise JobFailed(f"some triggers could not be listed: {'; '.join(errors)}")
    return {"queued": queued, "seconds": session.seconds}
