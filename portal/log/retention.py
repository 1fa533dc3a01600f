"""Remove what is too old, then what does not fit. Each step is a short transaction."""

import time
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db import connection, transaction
from django.db.models import QuerySet

from admission.spool.settings import LogSettings
from portal.jobs.clock import settled_now
from portal.log.gaps import note_gap
from portal.log.ids import first_id_at, time_of, to_milliseconds
from portal.log.models import Body, Decision, Gap, HourlyCalls, HourlyFindings, Mention, Receipt, Usage

ROWS_AT_ONCE = 500
PAUSE_SECONDS = 0.02
"""SQLite has no queue for its write lock, so storing only gets a turn if this leaves one."""
KEEP_RECEIPTS = timedelta(days=2)
KEEP_COUNTS = timedelta(days=400)


def prune(settings: LogSettings) -> Iterator[int]:
    """Yields after each step the number of decisions that it removed."""
    now = settled_now()
    for removed in _steps(settings, now):
        yield removed
        time.sleep(PAUSE_SECONDS)
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            # With no statistics, SQLite may search by a common kind when a rare name is given too.
            cursor.execute("PRAGMA analysis_limit=2000")
            cursor.execute(f"ANALYZE {Decision._meta.db_table}")


def _steps(settings: LogSettings, now: datetime) -> Iterator[int]:
    allowed, denied = Decision.objects.filter(allowed=True), Decision.objects.filter(allowed=False)
    for decisions, age in ((allowed, settings.keep_allowed), (denied, settings.keep_denied)):
        while removed := _remove_oldest(decisions.filter(id__lt=first_id_at(now - age))):
            yield removed
    yield from _unused_bodies()
    for decisions in (allowed, denied):
        while _too_large(settings) and (removed := _remove_oldest(decisions, early=True)):
            yield removed
            yield from _unused_bodies()
    receipts = Receipt.objects.filter(stored_at__lt=now - KEEP_RECEIPTS)
    while Receipt.objects.filter(pk__in=receipts.values("pk")[:ROWS_AT_ONCE]).delete()[0]:
        yield 0
    horizon = now - max(KEEP_COUNTS, settings.keep_allowed, settings.keep_denied)
    for counts in (HourlyCalls.objects, HourlyFindings.objects):
        while hour := counts.filter(hour__lt=horizon).order_by("hour").values_list("hour", flat=True).first():
            counts.filter(hour=hour).delete()
            yield 0
    Gap.objects.filter(last__lt=horizon, ongoing=False).delete()


def _too_large(settings: LogSettings) -> bool:
    return Usage.objects.filter(size__gt=settings.size).exists()


@transaction.atomic
def _remove_oldest(decisions: QuerySet[Decision], early: bool = False) -> int:
    usage = Usage.locked()
    rows = list(decisions.order_by("id").values_list("id", "size", "allowed")[:ROWS_AT_ONCE])
    if not rows:
        return 0
    ids, sizes, verdicts = zip(*rows, strict=True)
    Mention.objects.filter(decision__in=ids).delete()
    Decision.objects.filter(id__in=ids).delete()
    _free(usage, sum(sizes))
    if early:
        note_gap(Gap.TRIMMED, "", time_of(ids[0]), time_of(ids[-1]), sum(verdicts), verdicts.count(False))
    return len(rows)


def _unused_bodies() -> Iterator[int]:
    for denied in (False, True):
        while _remove_bodies(denied):
            yield 0


@transaction.atomic
def _remove_bodies(denied: bool) -> int:
    """Those last used before the oldest decision that could use them."""
    usage = Usage.locked()
    users = Decision.objects.all() if denied else Decision.objects.filter(allowed=True)
    unused = Body.objects.filter(denied=denied)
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
