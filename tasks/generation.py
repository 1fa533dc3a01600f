"""The jobs that write after the reply. Each starts by itself when it is needed, one run at a time."""

from contextlib import AbstractContextManager
from functools import partial

from admission.values import JsonObject
from portal.cluster_policies.shadow import may_write
from portal.clusters.context import context_of
from portal.clusters.models import Cluster
from portal.config import config
from portal.generation import queue_runner, reconciling, syncing
from portal.generation.models import WORK, Generator
from portal.generation.session import Session, open_session
from portal.jobs.handlers import Attempt, JobFailed, job
from portal.jobs.models import JobSchedule

AT_ONCE = 0.01
IDLE_SHARE = 5
"""A search rests this many times as long as it took, so that a large cluster is asked less often."""


def _may_write(cluster: Cluster) -> bool:
    context = context_of(cluster)
    return context.connection.has_cluster and may_write(context)


def _session(attempt: Attempt) -> AbstractContextManager[Session]:
    return open_session(
        context_of(attempt.cluster), config.generation, config.masks, partial(attempt.progress, 0)
    )


def _rested(schedule: JobSchedule, seconds: float) -> float:
    return max(seconds, IDLE_SHARE * float(schedule.state.get("seconds", 0)))


def _generate_period(schedule: JobSchedule) -> float | None:
    return AT_ONCE if _may_write(schedule.cluster) else None


def _sync_period(schedule: JobSchedule) -> float | None:
    followed = Generator.objects.filter(cluster=schedule.cluster).exclude(synchronize=False, removed=False)
    if not _may_write(schedule.cluster) or not followed.exists():
        return None
    return _rested(schedule, config.generation.sync_seconds)


def _reconcile_period(schedule: JobSchedule) -> float | None:
    live = Generator.objects.filter(cluster=schedule.cluster, removed=False)
    if not _may_write(schedule.cluster) or not live.exists():
        return None
    if live.filter(swept=False).exists():
        return AT_ONCE
    return _rested(schedule, config.generation.reconcile_seconds)


@job(WORK.job, every=_generate_period, ready_at=WORK.ready_at)
def generate(attempt: Attempt) -> JsonObject:
    """The other two only queue work for this one."""
    if not may_write(context_of(attempt.cluster)):
        return {}
    with _session(attempt) as session:
        return {"tried": queue_runner.run_slice(session)}


@job("generate-sync", every=_sync_period)
def sync(attempt: Attempt) -> JsonObject:
    with _session(attempt) as session:
        queued = syncing.queue_differences(session)
    attempt.state["seconds"] = seconds = session.seconds
    return {"queued": queued, "seconds": seconds}


@job("generate-reconcile", every=_reconcile_period, slow=True)
def reconcile(attempt: Attempt) -> JsonObject:
    with _session(attempt) as session:
        queued, errors = reconciling.reconcile(session)
    if errors:
        raise JobFailed(f"some triggers could not be listed: {'; '.join(errors)}")
    attempt.state["seconds"] = seconds = session.seconds
    return {"queued": queued, "seconds": seconds}
