"""Notices when the apiserver has stopped calling, which a hook that fails open would never show."""

import logging
from datetime import datetime, timedelta

from django.utils import timezone

from admission.base.errors import LookupFailed
from admission.cluster.api import Api
from admission.registration.probe import is_called
from portal.clusters.context import ClusterContext
from portal.clusters.models import Cluster
from portal.log.gaps import close_lapses, keep_open
from portal.log.ids import first_id_at
from portal.log.models import Decision, Gap
from portal.registration.models import Monitor, Registration
from portal.store.installation import installation_id

QUIET = timedelta(seconds=20)
"""Short enough for a probe to come back before the last call is `STALE`."""

log = logging.getLogger(__name__)


def probe_is_due(cluster: Cluster) -> bool:
    """Once a probe is lost, only another one can clear the doubt."""
    if not Registration.objects.filter(cluster=cluster).exclude(release=None).exists():
        return False
    if (monitor := Monitor.objects.filter(cluster=cluster).first()) is None or monitor.misses:
        return True
    now, latest = timezone.now(), Decision.objects.filter(cluster=cluster).order_by("-id").only("id")
    # What is dated in the future shows only that some clock was wrong.
    decision = latest.filter(id__lt=first_id_at(now + QUIET)).first()
    return all(abs(now - heard) > QUIET for heard in (monitor.probed_at, decision and decision.time) if heard)


def probe(context: ClusterContext) -> Monitor:
    try:
        with Api(context.connection) as api:
            lost = "" if is_called(api, installation_id(), context.options) else Monitor.UNREACHED
    except LookupFailed as error:
        lost = f"A probe could not be sent, so it is not known whether the webhook is called: {error}"
    return note_probe(context.cluster, lost)


def note_probe(cluster: Cluster, lost: str, misses: int = 0) -> Monitor:
    """`lost` is why it did not come back. An agent that probes gives its own count of `misses`."""
    monitor = Monitor.objects.get_or_create(cluster=cluster)[0]
    was_alarmed = monitor.alarmed
    monitor.misses = misses or (monitor.misses + 1 if lost else 0)
    monitor.cause, monitor.probed_at = lost, timezone.now()
    if not lost:
        monitor.answered_at = monitor.probed_at
        close_lapses([Gap.NOT_CALLED], monitor.probed_at, cluster=cluster)
    elif monitor.alarmed and monitor.is_unreached:
        since = last_called(cluster, monitor, monitor.probed_at) or monitor.probed_at
        keep_open(Gap.NOT_CALLED, since, monitor.probed_at, cluster=cluster)
    monitor.save()
    if monitor.alarmed and not was_alarmed:
        log.error("%s", lost)
    return monitor


def last_called(cluster: Cluster, monitor: Monitor | None, before: datetime) -> datetime | None:
    """By a probe or by a request."""
    earlier = Decision.objects.filter(cluster=cluster, id__lt=first_id_at(before))
    decision = earlier.order_by("-id").only("id").first()
    times = (monitor.answered_at if monitor else None, decision.time if decision else None)
    return max(filter(None, times), default=None)
