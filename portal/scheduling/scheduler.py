"""Start periodic jobs, and send again whatever stays unfinished: the broker may lose any message."""

from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from portal.jobs.handlers import HANDLERS
from portal.jobs.models import UNFINISHED, Job
from portal.jobs.starting import send_job, start_job
from portal.scheduling import preconditions
from portal.scheduling.runner import HEARTBEAT_SECONDS

SILENCE = timedelta(seconds=4 * HEARTBEAT_SECONDS)
SKEW = timedelta(seconds=1)
MAX_ATTEMPTS = 5
PERIODIC_RUNS_KEPT = 10


def tick() -> None:
    """Call about once a second, in a process that has imported the tasks. Two callers do no harm."""
    _resend()
    paused = preconditions.paused()
    for name, handler in HANDLERS.items():
        if name not in paused and (seconds := handler.every()) and _is_due(name, seconds):
            start_job(name, slow=handler.slow, periodic=True)
            runs = Job.objects.filter(name=name, periodic=True).exclude(state__in=UNFINISHED)
            Job.objects.filter(pk__in=list(runs.values_list("pk", flat=True)[PERIODIC_RUNS_KEPT:])).delete()


def _resend() -> None:
    now = timezone.now()
    # After the clock was set back. A live worker writes its own time again, and a dead one's runs out.
    if (ahead := Job.objects.filter(state__in=UNFINISHED, touched_at__gt=now + SILENCE)).exists():
        ahead.update(touched_at=now)
    for job in Job.objects.filter(state__in=UNFINISHED, touched_at__lt=now - SILENCE).order_by("id")[:100]:
        unchanged = Job.objects.filter(pk=job.pk, state=job.state, touched_at=job.touched_at)
        if job.attempts >= MAX_ATTEMPTS:
            error = f"its worker died or lost the database {job.attempts} times"
            unchanged.update(state=Job.State.FAILED, error=error, finished_at=now)
        elif unchanged.update(state=Job.State.QUEUED, touched_at=now):
            send_job(job)


def _is_due(name: str, seconds: float) -> bool:
    """A run that is dated in the future does not count: the clock has been set back since."""
    now = timezone.now()
    recent = Q(created_at__gt=now - timedelta(seconds=seconds), created_at__lte=now + SKEW)
    return not Job.objects.filter(recent | Q(state__in=UNFINISHED), name=name).exists()
