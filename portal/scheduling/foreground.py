"""Run a job in a command's own process."""

from importlib import import_module

from django.utils import timezone

from portal.clusters.models import Cluster
from portal.jobs.models import UNFINISHED, Job
from portal.scheduling.runner import run_job
from portal.scheduling.scheduler import SILENCE


def run_here(module: str, name: str, *, cluster: Cluster, by: str) -> Job:
    """Gives the row as it ends. If the same command was killed before, its job goes on.

    `module` is the one of `tasks` that defines the job. No message is sent, so no worker takes it.
    """
    import_module(f"tasks.{module}")
    now = timezone.now()
    own = Job.objects.filter(cluster=cluster, name=name, requested_by=by)
    left = own.filter(state__in=UNFINISHED, touched_at__lt=now - SILENCE)
    job = left.first()
    if not (job and left.filter(pk=job.pk).update(state=Job.State.QUEUED, touched_at=now)):
        job = Job.objects.create(cluster=cluster, name=name, requested_by=by, slow=True)
    run_job(job.pk, in_foreground=True)
    return Job.objects.get(pk=job.pk)
