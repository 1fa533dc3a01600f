"""Start a job by name."""

import logging

from django.db import transaction

from admission.values import JsonObject
from portal.base import broker
from portal.clusters.models import Cluster
from portal.jobs.models import Job

TASK = "gatehouse.job"

log = logging.getLogger(__name__)


def start_job(
    name: str,
    arguments: JsonObject | None = None,
    *,
    cluster: Cluster,
    by: str = "",
    slow: bool = False,
    periodic: bool = False,
) -> Job:
    """The same job, if it is still waiting, serves for both. The message goes out after the commit."""
    with transaction.atomic():
        waiting = Job.objects.select_for_update().filter(name=name, state=Job.State.QUEUED, attempts=0)
        for other in waiting.filter(cluster=cluster, requested_by=by):
            if other.arguments == (arguments or {}):
                return other
        new = Job.objects.create(
            cluster=cluster,
            name=name,
            arguments=arguments or {},
            requested_by=by,
            slow=slow,
            periodic=periodic,
        )
        transaction.on_commit(lambda: send_job(new))
    return new


def send_job(job: Job) -> None:
    try:
        broker.send(TASK, job.pk, slow=job.slow)
    except Exception as error:
        log.warning("The job %s waits for the broker, and will be sent again: %s", job, error)
