"""What the scheduler makes of a job."""

from django.utils import timezone

from portal.clusters.models import only_cluster
from portal.jobs.models import JobSchedule
from portal.scheduling.scheduler import timing


def period(name):
    """The seconds between its runs, or None while it is off or has nothing to do."""
    found = timing(JobSchedule.objects.get_or_create(cluster=only_cluster(), name=name)[0])
    return found[0] if found and found[1] <= timezone.now() else None
