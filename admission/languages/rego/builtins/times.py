"""Times, as nanoseconds since 1970, alone or in an array with a zone and a layout."""

import calendar
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from admission.base.duration import MAX_DURATION, MAX_TEXT_LENGTH, MIN_DURATION, SECOND, parse_duration
from admission.base.moments import RFC3339, Moment, format_time, parse_time
from admission.languages.rego.builtins.registry import (
    ARRAY,
    BUILTINS,
    NUMBER,
    STRING,
    all_of,
    builtin,
    host_function,
    require,
)
from admission.languages.rego.meter import charge, charge_items
from admission.languages.rego.numbers import Number, whole
from admission.languages.rego.values import Value

_TIME = NUMBER | ARRAY
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAYOUTS = {
    "ANSIC": "Mon Jan _2 15:04:05 2006",
    "UnixDate": "Mon Jan _2 15:04:05 MST 2006",
    "RubyDate": "Mon Jan 02 15:04:05 -0700 2006",
    "RFC822": "02 Jan 06 15:04 MST",
    "RFC822Z": "02 Jan 06 15:04 -0700",
    "RFC850": "Monday, 02-Jan-06 15:04:05 MST",
    "RFC1123": "Mon, 02 Jan 2006 15:04:05 MST",
    "RFC1123Z": "Mon, 02 Jan 2006 15:04:05 -0700",
    "RFC3339": RFC3339,
    "RFC3339Nano": "2006-01-02T15:04:05.999999999Z07:00",
}
_LONG_UNIT = re.compile(r"([0-9.]{1,30})([dwy])")
_HOURS = {"d": 24, "w": 7 * 24, "y": 365 * 24}

BUILTINS["time.now_ns"] = host_function("time.now_ns", 0)


def _in_range(nanos: int) -> int:
    require(MIN_DURATION <= nanos <= MAX_DURATION)
    return nanos


@builtin("time.parse_ns", STRING, STRING)
def parse(layout: str, text: str) -> int:
    charge_items(len(layout))
    return _in_range(parse_time(_LAYOUTS.get(layout, layout), text).nanos - Moment.of_unix(0).nanos)


builtin("time.parse_rfc3339_ns", STRING)(lambda text: parse(RFC3339, text))


@builtin("time.parse_duration_ns", STRING)
def duration(text: str) -> int:
    """Go's units, and days, weeks and years of 365 days."""
    require(len(text) <= MAX_TEXT_LENGTH)
    return parse_duration(_LONG_UNIT.sub(lambda match: f"{float(match[1]) * _HOURS[match[2]]:f}h", text))


def _read(time: Value) -> tuple[datetime, int, str]:
    """The time to the second in its zone, the nanoseconds past that, and the layout."""
    charge(20)
    number, *texts = time if type(time) is list else [time]
    require(type(number) in NUMBER)
    zone, layout = [*all_of(texts[:2], STRING), "", ""][:2]
    seconds, nanos = divmod(_in_range(whole(number)), SECOND)
    try:
        place = UTC if zone in ("", "UTC", "Local") else ZoneInfo(zone)
    except (ZoneInfoNotFoundError, OSError):
        raise ValueError("no such zone") from None
    return (_EPOCH + timedelta(seconds=seconds)).astimezone(place), nanos, layout


builtin("time.date", _TIME)(lambda time: list(_read(time)[0].timetuple()[:3]))
builtin("time.clock", _TIME)(lambda time: list(_read(time)[0].timetuple()[3:6]))
builtin("time.weekday", _TIME)(lambda time: format_time("Monday", _read(time)[0], 0))


@builtin("time.format", _TIME)
def formatted(time: Value) -> str:
    moment, nanos, layout = _read(time)
    charge_items(len(layout))
    return format_time(_LAYOUTS.get(layout or "RFC3339Nano", layout), moment, nanos)


@builtin("time.add_date", _TIME, NUMBER, NUMBER, NUMBER)
def add_date(time: Value, years: Number, months: Number, days: Number) -> int:
    """A day that the month lacks runs over into the next."""
    moment, nanos, _ = _read(time)
    year, month = divmod((moment.year + whole(years)) * 12 + moment.month - 1 + whole(months), 12)
    try:
        moved = moment.replace(year, month + 1, 1) + timedelta(days=moment.day - 1 + whole(days))
        return _in_range((moved - _EPOCH) // timedelta(seconds=1) * SECOND + nanos)
    except OverflowError:
        raise ValueError("out of range") from None


@builtin("time.diff", _TIME, _TIME)
def difference(left: Value, right: Value) -> list[int]:
    """Years, months, days, hours, minutes and seconds, in the zone of the first."""
    first = _read(left)[0]
    early, late = sorted([first, _read(right)[0].astimezone(first.tzinfo)], key=datetime.timestamp)
    parts = [end - start for start, end in zip(early.timetuple()[:6], late.timetuple()[:6], strict=True)]
    sizes = [0, 12, calendar.monthrange(early.year, early.month)[1], 24, 60, 60]
    for index in range(5, 0, -1):
        if parts[index] < 0:
            parts[index] += sizes[index]
            parts[index - 1] -= 1
    return parts
