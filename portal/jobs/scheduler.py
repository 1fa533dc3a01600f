"""Start periodic jobs, and send again whatever stays unfinished: the broker may lose any message."""

from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from portal.jobs.models import UNFINISHED, Job
from portal.jobs.runner import HANDLERS, HEARTBEAT_SECONDS, send_job, start_job

SILENCE = timedelta(seconds=4 * HEARTBEAT_SECONDS)
MAX_ATTEMPTS = 5
PERIODIC_RUNS_KEPT = 10


def tick() -> None:
    """Call about once a second, in a process that has imported the tasks. Two callers do no harm."""
    _resend()
    for name, handler in HANDLERS.items():
        if (seconds := handler.every()) and _is_due(name, seconds):
            start_job(name, slow=handler.slow, periodic=True)
            runs = Job.objects.filter(name=name, periodic=True).exclude(state__in=UNFINISHED)
            Job.objects.filter(pk__in=list(runs.values_list("pk", flat=True)[PERIODIC_RUNS_KEPT:])).delete()


def _resend() -> None:
    now = timezone.now()
    for job in Job.objects.filter(state__in=UNFINISHED, touched_at__lt=now - SILENCE).order_by("id")[:100]:
        unchanged = Job.objects.filter(pk=job.pk, state=job.state, touched_at=job.touched_at)
        if job.attempts >= MAX_ATTEMPTS:
            error = f"its worker died or lost the database {job.attempts} times"
            unchanged.update(state=Job.State.FAILED, error=error, finished_at=now)
        elif unchanged.update(state=Job.State.QUEUED, touched_at=now):
            send_job(job)


def _is_due(name: str, seconds: float) -> bool:
    recent = Q(created_at__gt=timezone.now() - timedelta(seconds=seconds))
    return not Job.objects.filter(recent | Q(state__in=UNFINISHED), name=name).exists()
