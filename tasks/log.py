"""Store batches of decisions, remove old ones, and look for damage."""

import logging
import time
from datetime import datetime

from django.db import DatabaseError, InterfaceError, OperationalError, connection
from django.utils import timezone
from zstandard import ZstdError

from admission.base.errors import PolicyError
from admission.spool.batch import check_sizes, unpack
from admission.values import JsonObject
from portal.base.broker import celery_app
from portal.clusters.models import Cluster, only_cluster
from portal.config import config
from portal.jobs.handlers import Attempt, JobFailed, job
from portal.jobs.models import JobSchedule
from portal.log import integrity, retention, rule_hits, storing

INDEXING_SECONDS = 20

log = logging.getLogger(__name__)


def store(message: str, agent_of: int | None = None) -> None:
    """`agent_of` is the cluster whose token has brought the batch."""
    try:
        if agent_of is None:
            storing.store(message, cluster=only_cluster())
        else:
            _store_agents(message, Cluster.objects.get(pk=agent_of))
    except (OperationalError, InterfaceError) as error:
        log.warning("A batch of decisions found no database, and will be sent again: %s", error)
        connection.close()
    except DatabaseError as error:  # as from a damaged SQLite file
        log.error("The database refuses a batch of decisions, which stays in its spool: %s", error)


def _store_agents(message: str, cluster: Cluster) -> None:
    try:
        check_sizes(unpack(message))
    except (ValueError, TypeError, LookupError, ZstdError) as error:
        log.error("A batch from the agent of %s cannot be read, and stays in its spool: %s", cluster, error)
    else:
        storing.store(message, cluster=cluster)


celery_app().task(name=storing.TASK)(store)


@job("log-retention", every=300, slow=True)
def prune(attempt: Attempt) -> JsonObject:
    try:
        settings = config.log
    except PolicyError as error:
        raise JobFailed(str(error)) from None
    total = 0
    for removed in retention.prune(settings, cluster=attempt.cluster):
        total += removed
        attempt.progress(total)
    return {"removed": total}


def _unread_since(cluster: Cluster) -> datetime | None:
    return timezone.now() if rule_hits.unread(cluster).exists() else None


@job("log-rule-index", every=1, ready_at=_unread_since, slow=True)
def index_rules(attempt: Attempt) -> JsonObject:
    """In short runs, so that scans and reports get their turns."""
    total, end = 0, time.monotonic() + INDEXING_SECONDS
    while time.monotonic() < end and (read := rule_hits.read_some(attempt.cluster)):
        total += read
        attempt.progress(total)
        time.sleep(retention.PAUSE_SECONDS)
    return {"decisions": total}


def _check_period(_schedule: JobSchedule) -> float | None:
    return 86400 if connection.vendor == "sqlite" else None


@job(integrity.JOB, every=_check_period, slow=True, each_cluster=False)
def check(attempt: Attempt) -> JsonObject:
    return {"damaged": integrity.check_database(attempt.cluster)}
