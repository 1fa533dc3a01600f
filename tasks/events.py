"""Send the Events that wait."""

from admission.cluster.api import Api
from admission.values import JsonObject
from portal.cluster_policies.shadow import may_write
from portal.config import config
from portal.config.sections import FindingSettings
from portal.findings import events
from portal.findings.periods import period
from portal.jobs.handlers import Attempt, job
from tasks.failures import failing_plainly

PAUSE_SECONDS = 2


def _pause(settings: FindingSettings) -> float | None:
    wanted = config.connection.has_cluster and events.due(settings.events_per_minute)
    return PAUSE_SECONDS if wanted and may_write() else None


@job("events", every=period(_pause))
@failing_plainly()
def send(_attempt: Attempt) -> JsonObject:
    if not may_write():
        return {}
    notices = events.due(config.findings.events_per_minute)
    with Api(config.connection) as api:
        events.send(api, notices)
    return {"events": len(notices)}
