"""The jobs that keep the webhook configurations in line with the release, and see that they work."""

from admission.values import JsonObject
from portal.cluster_policies.shadow import claim_shadow
from portal.config import config
from portal.jobs.handlers import Attempt, JobFailed, job
from portal.registration import lost_releases, monitor
from portal.registration.models import Registration
from portal.registration.registering import State, register

REPAIR_SECONDS = 10
WAITING_SECONDS = 2
PROBE_SECONDS = 5


def _period() -> float | None:
    if not config.connection.has_cluster:
        return None
    return WAITING_SECONDS if Registration.objects.filter(state=State.WAITING).exists() else REPAIR_SECONDS


@job("register", every=_period)
def keep_registered(_attempt: Attempt) -> JsonObject:
    connection = config.connection
    if not connection.has_cluster:
        return {"state": "no cluster"}
    options = config.registration
    if not lost_releases.pending().exists() and not claim_shadow(options.shadow):
        return {"state": "left to a newer worker"}
    status = register(connection, options)
    if status.state == State.FAILED:
        raise JobFailed(status.detail)
    return {"state": status.state, "release": status.release}


def _probe_period() -> float | None:
    return PROBE_SECONDS if config.connection.has_cluster and monitor.probe_is_due() else None


@job("probe", every=_probe_period)
def probe(_attempt: Attempt) -> JsonObject:
    return {"misses": monitor.probe(config.connection, config.registration).misses}
