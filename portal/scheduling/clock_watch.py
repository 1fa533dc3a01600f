"""The scheduler counts the time that passes, and compares it with the clock.

A clock that is ahead or behind is believed only once it has stayed so for as long as it is off, or for a day.
"""

import logging
import time
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from portal.clusters.models import Cluster
from portal.jobs.clock import TOLERANCE, describe_jump
from portal.jobs.models import Clock
from portal.log.gaps import close_lapses, keep_open
from portal.log.models import Gap

LOOK_EVERY = timedelta(seconds=5)
LONGEST_DOUBT = timedelta(days=1)

log = logging.getLogger(__name__)


class Watch:
    """For a scheduler. Call `step` often."""

    def __init__(self) -> None:
        self._last: tuple[timedelta, datetime] | None = None

    def step(self) -> None:
        uptime, now = _uptime(), timezone.now()
        last_uptime, last_now = self._last or (uptime, now)
        passed = uptime - last_uptime
        jumped = abs(now - last_now - passed) > TOLERANCE
        if self._last is None or jumped or passed >= LOOK_EVERY:
            # A longer pause was not watched, and counts like a time in which Gatehouse was off.
            _look(now, min(passed, TOLERANCE), jumped)
            self._last = uptime, now


def _uptime() -> timedelta:
    """Linux's monotonic clock stands still while the machine sleeps, which would look like a jump."""
    return timedelta(seconds=time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)))


@transaction.atomic
def _look(now: datetime, passed: timedelta, jumped: bool) -> None:
    clock = Clock.objects.select_for_update().get_or_create({"read_at": now, "expected": now}, pk=1)[0]
    passed = min(passed, abs(now - clock.read_at))  # another scheduler may have counted some of it
    jumped |= now < clock.read_at - TOLERANCE
    if jumped or now - clock.read_at > LONGEST_DOUBT:
        clock.differs_for = timedelta()  # a new error has not lasted at all
    before, was_jumped = clock.expected, clock.jumped
    clock.read_at, clock.expected, clock.differs_for = now, before + passed, clock.differs_for + passed
    off = abs(now - clock.expected)
    if off <= TOLERANCE or clock.differs_for >= min(off, LONGEST_DOUBT):
        if was_jumped:
            for cluster in Cluster.objects.all():
                close_lapses([Gap.CLOCK], clock.expected, cluster=cluster)
            log.warning("The clock is believed again")
        clock.expected, clock.differs_for, clock.jumped = now, timedelta(), False
    elif jumped or was_jumped:
        clock.jumped = True
        for cluster in Cluster.objects.all():
            keep_open(Gap.CLOCK, before, clock.expected, describe_jump(clock), cluster=cluster)
        if jumped:
            log.error("%s", describe_jump(clock))
    clock.save()
