"""The job that keeps the webhook configurations in line with the release."""

from admission.cluster.connection import Connection
from admission.registration.options import Options
from admission.values import JsonObject
from portal.jobs.runner import Attempt, JobFailed, job
from portal.registration.registering import State, register

REPAIR_SECONDS = 10


@job("register", every=lambda: REPAIR_SECONDS if Connection.from_environment().has_cluster else None)
def keep_registered(_attempt: Attempt) -> JsonObject:
    connection = Connection.from_environment()
    if not connection.has_cluster:
        return {"state": "no cluster"}
    status = register(connection, Options.from_environment())
    if status.state == State.FAILED:
        raise JobFailed(status.detail)
    return {"state": status.state, "release": status.release}
