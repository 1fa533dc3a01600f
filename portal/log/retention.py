"""Remove what is too old, then what does not fit. Each step is a short transaction."""

import time
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet

from admission.spool.settings import LogSettings
from portal.clusters.models import Cluster
from portal.jobs.clock import settled_now
from portal.log.gaps import note_gap
from portal.log.ids import time_of, to_milliseconds
from portal.log.late_arrivals import spans_stored_before
from portal.log.models import (
    Body,
    Decision,
    Gap,
    HourlyCalls,
    HourlyFindings,
    LateHour,
    Mention,
    Receipt,
    Usage,
)

ROWS_AT_ONCE = 500
PAUSE_SECONDS = 0.02
"""SQLite has no queue for its write lock, so storing only gets a turn if this leaves one."""
KEEP_RECEIPTS = timedelta(days=2)
KEEP_COUNTS = timedelta(days=400)


def prune(settings: LogSettings, *, cluster: Cluster) -> Iterator[int]:
    """Yields after each step the number of decisions that it removed."""
    now = settled_now()
    for removed in _steps(cluster, settings, now):
        yield removed
        time.sleep(PAUSE_SECONDS)


def _steps(cluster: Cluster, settings: LogSettings, now: datetime) -> Iterator[int]:
    allowed, denied = cluster.decisions.filter(allowed=True), cluster.decisions.filter(allowed=False)
    for decisions, age in ((allowed, settings.keep_allowed), (denied, settings.keep_denied)):
        for start, end in spans_stored_before(cluster, now - age):
            while removed := _remove_oldest(cluster, decisions.filter(id__gte=start, id__lt=end)):
                yield removed
    yield from _unused_bodies(cluster)
    for decisions in (allowed, denied):
        while _too_large(cluster, settings) and (removed := _remove_oldest(cluster, decisions, early=True)):
            yield removed
            yield from _unused_bodies(cluster)
    receipts = Receipt.objects.filter(cluster=cluster, stored_at__lt=now - KEEP_RECEIPTS)
    while Receipt.objects.filter(pk__in=receipts.values("pk")[:ROWS_AT_ONCE]).delete()[0]:
        yield 0
    horizon = now - max(KEEP_COUNTS, settings.keep_allowed, settings.keep_denied)
    late = LateHour.objects.filter(cluster=cluster)
    late.filter(arrived_at__lt=horizon).delete()
    for counts in (
        HourlyCalls.objects.filter(cluster=cluster),
        HourlyFindings.objects.filter(cluster=cluster),
    ):
        old = counts.filter(hour__lt=horizon).exclude(hour__in=late.values("hour"))
        while hour := old.order_by("hour").values_list("hour", flat=True).first():
            counts.filter(hour=hour).delete()
            yield 0
    Gap.objects.filter(cluster=cluster, last__lt=horizon, ongoing=False).delete()


def _too_large(cluster: Cluster, settings: LogSettings) -> bool:
    return Usage.objects.filter(cluster=cluster, size__gt=settings.size).exists()


@transaction.atomic
def _remove_oldest(cluster: Cluster, decisions: QuerySet[Decision], early: bool = False) -> int:
    usage = Usage.locked(cluster)
    rows = list(decisions.order_by("id").values_list("id", "size", "allowed")[:ROWS_AT_ONCE])
    if not rows:
        return 0
    ids, sizes, verdicts = zip(*rows, strict=True)
    Mention.objects.filter(decision__in=ids).delete()
    Decision.objects.filter(id__in=ids).delete()
    _free(usage, sum(sizes))
    if early:
        first, last = time_of(ids[0]), time_of(ids[-1])
        note_gap(Gap.TRIMMED, "", first, last, sum(verdicts), verdicts.count(False), cluster=cluster)
    return len(rows)


def _unused_bodies(cluster: Cluster) -> Iterator[int]:
    for denied in (False, True):
        while _remove_bodies(cluster, denied):
            yield 0


@transaction.atomic
def _remove_bodies(cluster: Cluster, denied: bool) -> int:
    """Those last used before the oldest decision that could use them."""
    usage = Usage.locked(cluster)
    users = cluster.decisions.all() if denied else cluster.decisions.filter(allowed=True)
    unused = Body.objects.filter(cluster=cluster, denied=denied)
    if oldest := users.order_by("id").values_list("id", flat=True).first():
        unused = unused.filter(used_at__lt=to_milliseconds(time_of(oldest)))
    sizes = {bytes(digest): size for digest, size in unused.values_list("digest", "size")[:ROWS_AT_ONCE]}
    if sizes:
        Body.objects.filter(digest__in=sizes).delete()
        _free(usage, sum(sizes.values()))
    return len(sizes)


def _free(usage: Usage, size: int) -> None:
    usage.size -= size
    usage.save()
