"""The job that keeps the webhook configurations in line with the release."""

from admission.cluster.connection import Connection
from admission.registration.options import Options
from admission.values import JsonObject
from portal.jobs.runner import Attempt, JobFailed, job
from portal.registration.models import Registration
from portal.registration.registering import State, register

REPAIR_SECONDS = 10
WAITING_SECONDS = 2


def _period() -> float | None:
    if not Connection.from_environment().has_cluster:
        return None
    return WAITING_SECONDS if Registration.objects.filter(state=State.WAITING).exists() else REPAIR_SECONDS


@job("register", every=_period)
def keep_registered(_attempt: Attempt) -> JsonObject:
    connection = Connection.from_environment()
    if not connection.has_cluster:
        return {"state": "no cluster"}
    status = register(connection, Options.from_environment())
    if status.state == State.FAILED:
        raise JobFailed(status.detail)
    return {"state": status.state, "release": status.release}
