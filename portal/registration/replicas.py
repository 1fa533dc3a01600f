"""Which release the webhook's replicas hold, so that rules never run ahead of the steps."""

import time
from datetime import timedelta

from django.utils import timezone

from portal.registration.models import Replica
from portal.store.models import Release

REPORT_SECONDS = 5
SILENCE = timedelta(seconds=3 * REPORT_SECONDS)
ROLLOUT = timedelta(seconds=2)
"""The time in which a release reaches a replica."""


class Reporter:
    """For the process beside a replica. Call it often: it writes only a change, or a sign of life."""

    def __init__(self, name: str) -> None:
        self._name = name[-253:]
        self._last: tuple[int, float] = (-1, 0.0)

    def report(self, release: int) -> None:
        """A negative number stands for a replica that holds no release, and so takes no calls."""
        number, written_at = self._last
        if release < 0 or (release == number and time.monotonic() - written_at < REPORT_SECONDS):
            return
        now = timezone.now()
        Replica.objects.update_or_create(name=self._name, defaults={"release": release, "seen_at": now})
        Replica.objects.filter(seen_at__lt=now - 4 * SILENCE).delete()
        self._last = (release, time.monotonic())


def reported_releases() -> list[int]:
    """One for each replica that has been heard from lately."""
    heard = Replica.objects.filter(seen_at__gt=timezone.now() - SILENCE)
    return list(heard.values_list("release", flat=True))


def in_force() -> int:
    """The newest release that every replica holds. With no word from any, one that has had time to arrive."""
    now, reported = timezone.now(), reported_releases()
    arrived = {"number__lte": min(reported)} if reported else {"created_at__lte": now - ROLLOUT}
    return Release.objects.filter(**arrived).values_list("number", flat=True).first() or 0
