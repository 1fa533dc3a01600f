"""Kyverno's `time_*` functions. Times are RFC 3339 text, and the server's own zone is UTC."""

import re
from datetime import UTC

from admission.base.duration import MAX_DURATION, MIN_DURATION, format_duration, parse_duration
from admission.base.limits import MAP_BYTES
from admission.base.moments import RFC3339, Moment, parse_time
from admission.languages.jmespath.functions.registry import STRING, function
from admission.languages.jmespath.runtime import Surroundings

_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")


def _read(text: str) -> Moment:
    return parse_time(RFC3339, text)


def _elapsed(start: Moment, end: Moment) -> str:
    return format_duration(max(MIN_DURATION, min(end.nanos - start.nanos, MAX_DURATION)))


function("time_utc", STRING)(lambda text: str(Moment(_read(text).nanos)))
function("time_diff", STRING, STRING)(lambda start, end: _elapsed(_read(start), _read(end)))
function("time_before", STRING, STRING)(lambda first, second: _read(first).nanos < _read(second).nanos)
function("time_after", STRING, STRING)(lambda first, second: _read(first).nanos > _read(second).nanos)


def _layout_size(layout: str, *times: str) -> int:
    return MAP_BYTES * len(layout)


@function("time_now", uses_door=True)
@function("time_now_utc", uses_door=True)
def time_now(door: Surroundings) -> str:
    return str(Moment.of(door.now().astimezone(UTC)))


@function("time_since", STRING, STRING, STRING, uses_door=True, size=_layout_size)
def time_since(door: Surroundings, layout: str, start: str, end: str) -> str:
    layout = layout or RFC3339
    return _elapsed(parse_time(layout, start), parse_time(layout, end) if end else Moment.of(door.now()))


@function("time_between", STRING, STRING, STRING)
def time_between(text: str, start: str, end: str) -> bool:
    moment, earliest, latest = _read(text), _read(start), _read(end)
    return earliest.nanos < moment.nanos < latest.nanos


@function("time_add", STRING, STRING)
def time_add(text: str, duration: str) -> str:
    moment = _read(text)
    return str(Moment(moment.nanos + parse_duration(duration), moment.offset))


@function("time_truncate", STRING, STRING)
def time_truncate(text: str, duration: str) -> str:
    moment, step = _read(text), parse_duration(duration)
    return str(Moment(moment.nanos - moment.nanos % max(step, 1), moment.offset))


@function("time_parse", STRING, STRING, size=_layout_size)
def time_parse(layout: str, text: str) -> str:
    """A layout that is a whole number stands for seconds since 1970."""
    if not _INTEGER.fullmatch(layout):
        return str(parse_time(layout, text))
    if not _INTEGER.fullmatch(text):
        raise ValueError(f"{text[:80]!r} is not a number of seconds since 1970")
    return str(Moment.of_unix(int(text)))


@function("time_to_cron", STRING)
def time_to_cron(text: str) -> str:
    clock = _read(text).clock()
    return f"{clock.minute} {clock.hour} {clock.day} {clock.month} {clock.isoweekday() % 7}"
