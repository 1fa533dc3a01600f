"""Go's durations, such as `1h30m` and `250ms`, as whole nanoseconds."""

import re
from functools import lru_cache

MICROSECOND = 1000
MILLISECOND = 1000 * MICROSECOND
SECOND = 1000 * MILLISECOND
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE

MIN_DURATION = -(2**63)
MAX_DURATION = 2**63 - 1
MAX_TEXT_LENGTH = 1000

_UNITS = {
    "ns": 1,
    "us": MICROSECOND,
    "\N{MICRO SIGN}s": MICROSECOND,
    "\N{GREEK SMALL LETTER MU}s": MICROSECOND,
    "ms": MILLISECOND,
    "s": SECOND,
    "m": MINUTE,
    "h": HOUR,
}
_TERM = re.compile(rf"(?=\.?[0-9])([0-9]*)(?:\.([0-9]*))?({'|'.join(_UNITS)})")


def parse_duration(text: str) -> int:
    """Nanoseconds. Raises ValueError for text that is not a duration."""
    nanoseconds = try_duration(text)
    if nanoseconds is None:
        raise ValueError(f"{text[:80]!r} is not a duration such as 90s or 1h30m, of at most 292 years")
    return nanoseconds


def try_duration(text: str) -> int | None:
    """Nanoseconds, or None for text that is not a duration. A bare `0` is one."""
    return _parse(text) if 0 < len(text) <= MAX_TEXT_LENGTH else None


@lru_cache(maxsize=4096)
def _parse(text: str) -> int | None:
    position = 1 if text[0] in "+-" else 0
    if text[position:] == "0":
        return 0
    total = 0
    while term := _TERM.match(text, position):
        whole, decimals, unit = term.groups("")
        total += int(whole + decimals) * _UNITS[unit] // 10 ** len(decimals)
        position = term.end()
        if position == len(text):
            signed = -total if text[0] == "-" else total
            return signed if MIN_DURATION <= signed <= MAX_DURATION else None
    return None


def format_duration(nanoseconds: int) -> str:
    """As Go prints it: `1h0m0s`, `1.5s`, `250ms`, `0s`."""
    if nanoseconds < 0:
        return "-" + format_duration(-nanoseconds)
    if 0 < nanoseconds < MICROSECOND:
        return f"{nanoseconds}ns"
    if 0 < nanoseconds < MILLISECOND:
        return _decimal(nanoseconds, 3) + "\N{MICRO SIGN}s"
    if 0 < nanoseconds < SECOND:
        return _decimal(nanoseconds, 6) + "ms"
    minutes, rest = divmod(nanoseconds, MINUTE)
    head = f"{minutes // 60}h{minutes % 60}m" if minutes >= 60 else f"{minutes}m" if minutes else ""
    return f"{head}{_decimal(rest, 9)}s"


def _decimal(number: int, places: int) -> str:
    whole, decimals = divmod(number, 10**places)
    return f"{whole}.{decimals:0{places}}".rstrip("0").removesuffix(".")
