"""Timestamps and durations."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import partial
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from admission.base.duration import HOUR, MILLISECOND, MINUTE, SECOND, try_duration
from admission.base.errors import EvaluationError
from admission.languages.cel.libraries.conversions import unconvertible
from admission.languages.cel.library import Cost, Library
from admission.languages.cel.objects import EPOCH, Duration, Timestamp
from admission.languages.cel.operators import truncated_quotient

library = Library()

_RFC_3339 = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:[.,](\d+))?(Z|[+-]\d\d:[0-5]\d)", re.ASCII)
_OFFSET = re.compile(r"([+-]?)(\d\d?):([0-5]?\d)", re.ASCII)
_PARTS: dict[str, Callable[[datetime], int]] = {
    "getFullYear": lambda moment: moment.year,
    "getMonth": lambda moment: moment.month - 1,
    "getDate": lambda moment: moment.day,
    "getDayOfMonth": lambda moment: moment.day - 1,
    "getDayOfWeek": lambda moment: moment.isoweekday() % 7,
    "getDayOfYear": lambda moment: moment.timetuple().tm_yday - 1,
    "getHours": lambda moment: moment.hour,
    "getMinutes": lambda moment: moment.minute,
    "getSeconds": lambda moment: moment.second,
    "getMilliseconds": lambda moment: moment.microsecond // 1000,
}
_UNITS = {"getHours": HOUR, "getMinutes": MINUTE, "getSeconds": SECOND, "getMilliseconds": MILLISECOND}


def try_timestamp(text: str) -> Timestamp | None:
    if not (match := _RFC_3339.fullmatch(text)):
        return None
    try:
        moment = datetime.fromisoformat(match[1] + match[3])
    except ValueError:
        return None
    seconds = (moment - EPOCH) // timedelta(seconds=1)
    return Timestamp(seconds * SECOND + int((match[2] or "")[:9].ljust(9, "0")), moment.tzinfo or UTC)


@library.function("timestamp", (str, int, Timestamp), returns=Timestamp, pure=True)
def timestamp(value: str | int | Timestamp) -> Timestamp:
    if isinstance(value, int):
        return Timestamp(value * SECOND)
    if not (found := try_timestamp(value) if isinstance(value, str) else value):
        raise unconvertible(value, Timestamp.type_name)
    return found


@library.function("duration", (str, int, Duration), returns=Duration, pure=True)
def duration(value: str | int | Duration) -> Duration:
    if isinstance(value, Duration):
        return value
    if (nanos := try_duration(value) if isinstance(value, str) else value) is None:
        raise unconvertible(value, Duration.type_name)
    return Duration(nanos)


def _zone(name: str) -> tzinfo:
    try:
        if offset := _OFFSET.fullmatch(name):
            span = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
            return timezone(-span if offset[1] == "-" else span)
        return UTC if name in ("", "UTC") else ZoneInfo(name[:100])
    except (ZoneInfoNotFoundError, ValueError, OSError, TypeError, ImportError):
        raise EvaluationError(f"unknown time zone {name[:100]}") from None


def _part_of(read: Callable[[datetime], int], time: Timestamp, zone: str = "") -> int:
    return read(time.moment(_zone(zone)))


def _whole_units(unit: int, span: Duration) -> int:
    return truncated_quotient(span.nanos, unit)


for _name, _read in _PARTS.items():
    library.method(_name, Timestamp, returns=int)(partial(_part_of, _read))
    library.method(_name, Timestamp, str, returns=int)(partial(_part_of, _read))
for _name, _unit in _UNITS.items():
    library.method(_name, Duration, returns=int, cost=Cost.FIXED)(partial(_whole_units, _unit))
