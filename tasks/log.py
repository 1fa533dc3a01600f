"""Store batches of decisions, and remove old ones."""

import logging

from django.db import DatabaseError, InterfaceError, OperationalError, connection

from admission.base.errors import PolicyError
from admission.values import JsonObject
from portal.base.broker import celery_app
from portal.config import config
from portal.jobs.handlers import Attempt, JobFailed, job
from portal.log import retention, storing

log = logging.getLogger(__name__)


def store(message: str) -> None:
    try:
        storing.store(message)
    except (OperationalError, InterfaceError) as error:
        log.warning("A batch of decisions found no database, and will be sent again: %s", error)
        connection.close()
    except DatabaseError as error:  # as from a damaged SQLite file
        log.error("The database refuses a batch of decisions, which stays in its spool: %s", error)


celery_app().task(name=storing.TASK)(store)


@job("log-retention", every=300, slow=True)
def prune(attempt: Attempt) -> JsonObject:
    try:
        settings = config.log
    except PolicyError as error:
        raise JobFailed(str(error)) from None
    total = 0
    for removed in retention.prune(settings):
        total += removed
        attempt.progress(total)
    return {"removed": total}
