"""The time by which objects are deleted. Where clocks differ, the earlier one counts."""

import time
from datetime import datetime, timedelta

from django.utils import timezone

from admission.base.limits import Deadline
from admission.cluster.api import Api, path_of
from portal.jobs.clock import TOLERANCE, settled_now
from portal.jobs.models import Clock
from portal.scheduling.clock_watch import LONGEST_DOUBT

_ROUNDING = timedelta(seconds=1)


class CarefulClock:
    """It is set once and counts the time that passes, so a jump during a run does not move it."""

    def __init__(self, api: Api) -> None:
        review = api.call("POST", path_of("authentication.k8s.io/v1", "selfsubjectreviews"), Deadline(), {})
        apiservers = datetime.fromisoformat(review["metadata"]["creationTimestamp"]) + _ROUNDING
        self._start, self._started = min(apiservers, _own_time()), time.monotonic()

    def now(self) -> datetime:
        return self._start + timedelta(seconds=time.monotonic() - self._started)


def _own_time() -> datetime:
    """After a stop, the settled time lags for as long again. With the apiserver as witness it need not."""
    now, clock = timezone.now(), Clock.objects.first()
    is_watched = clock and not clock.jumped and now - clock.read_at <= TOLERANCE
    return now if clock and is_watched and now - clock.expected <= LONGEST_DOUBT else settled_now()
