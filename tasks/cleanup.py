"""The jobs that delete existing objects. Each starts by itself when it is needed, one run at a time."""

from admission.values import JsonObject
from portal.cleanup import jobs, previews, schedules
from portal.cleanup.models import EXPIRY_JOB, JOB, PREVIEW_JOB, Cleanup
from portal.clusters.context import context_of
from portal.config import config
from portal.jobs.handlers import Attempt, job
from portal.jobs.models import JobSchedule
from tasks.failures import failing_plainly

PAUSE_SECONDS = 2
EXPIRY_SECONDS = 15
RETRY_SECONDS = 15


def _period(schedule: JobSchedule) -> float | None:
    if not context_of(schedule.cluster).connection.has_cluster:
        return None
    return RETRY_SECONDS if schedule.failed else PAUSE_SECONDS


def _expiry_period(schedule: JobSchedule) -> float | None:
    """Once it is switched off, one more run takes its row away."""
    is_on = jobs.expires(context_of(schedule.cluster), config.cleanup)
    has_row = Cleanup.objects.filter(cluster=schedule.cluster, by_label=True).exists()
    return EXPIRY_SECONDS if is_on or has_row else None


@job(JOB, every=_period, ready_at=schedules.ready_at, slow=True)
@failing_plainly()
def run_due(attempt: Attempt) -> JsonObject:
    return {"deleted": jobs.run_due(context_of(attempt.cluster), config.cleanup, config.masks, attempt.touch)}


@job(EXPIRY_JOB, every=_expiry_period, slow=True)
@failing_plainly()
def run_expiry(attempt: Attempt) -> JsonObject:
    context = context_of(attempt.cluster)
    return {"deleted": jobs.run_expiry(context, config.cleanup, config.masks, attempt.touch)}


@job(PREVIEW_JOB, slow=True)
@failing_plainly()
def preview(attempt: Attempt) -> JsonObject:
    return previews.make_preview(context_of(attempt.cluster), attempt.job.arguments, config.masks)


@job("cleanup-retention", every=3600, ready_at=jobs.oldest_deletion, slow=True)
@failing_plainly()
def prune(attempt: Attempt) -> JsonObject:
    return {"removed": jobs.prune(attempt.cluster, config.cleanup.deletions_keep)}
