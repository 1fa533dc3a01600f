"""Send the Events that wait."""

from datetime import datetime

from admission.cluster.api import Api
from admission.values import JsonObject
from portal.cluster_policies.shadow import may_write
from portal.clusters.context import context_of
from portal.clusters.models import Cluster
from portal.config import config
from portal.findings import events
from portal.findings.models import NOTICES
from portal.jobs.handlers import Attempt, job
from tasks.failures import failing_plainly


def _ready_at(cluster: Cluster) -> datetime | None:
    context, per_minute = context_of(cluster), config.findings.events_per_minute
    return (
        events.ready_at(cluster, per_minute)
        if context.connection.has_cluster and may_write(context)
        else None
    )


@job(NOTICES.job, every=events.PAUSE_SECONDS, ready_at=_ready_at)
@failing_plainly()
def send(attempt: Attempt) -> JsonObject:
    context = context_of(attempt.cluster)
    if not may_write(context):
        return {}
    notices = events.due(attempt.cluster, config.findings.events_per_minute)
    with Api(context.connection) as api:
        events.send(api, notices)
    return {"events": len(notices)}
