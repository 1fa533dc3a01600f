"""Kyverno's time library."""

from datetime import timedelta

from admission.base.duration import SECOND
from admission.languages.cel import Cost, Duration, Library, Timestamp
from admission.languages.cel.objects import EPOCH
from admission.languages.kubernetes_cel.activation import Activation

_YEAR_ONE = -62_135_596_800 * SECOND

library = Library()


@library.function("time.now", returns=Timestamp, variables=True)
def now(activation: Activation) -> Timestamp:
    return Timestamp((activation.door.now() - EPOCH) // timedelta(microseconds=1) * 1000)


@library.function("time.truncate", Timestamp, Duration, returns=Timestamp, cost=Cost.FIXED)
def truncate(moment: Timestamp, step: Duration) -> Timestamp:
    """Steps count from the year 1, as in Go, so that weeks start on Mondays."""
    return Timestamp(moment.nanos - (moment.nanos - _YEAR_ONE) % max(step.nanos, 1))


@library.function("time.toCron", Timestamp, returns=str)
def to_cron(moment: Timestamp) -> str:
    return "{0.minute} {0.hour} {0.day} {0.month} {0:%w}".format(moment.moment())
