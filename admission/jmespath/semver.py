"""Semantic versions and ranges of them, such as `>=1.2.0 <2.0.0 || 3.x`."""

import operator
import re
from collections.abc import Callable
from typing import TypeAlias

from admission.caching import cache_short

# Ordered as tuples are: the three numbers, 1 for a release or 0 for a pre-release, then its parts.
Version: TypeAlias = tuple[int, int, int, int, tuple[tuple[int, int, str], ...]]

_NUMBER = r"(0|[1-9][0-9]{0,18})"
_PARTS = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_VERSION = re.compile(rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-({_PARTS}))?(?:\+{_PARTS})?")
_WILDCARD = re.compile(rf"{_NUMBER}(?:\.{_NUMBER})?\.x(?:\.x)?")
_TERM = re.compile(r" *([<>=!]*) *([^ ]+)")
_OPERATORS: dict[str, Callable[[Version, Version], bool]] = {
    **dict.fromkeys(("", "=", "=="), operator.eq),
    **dict.fromkeys(("!", "!="), operator.ne),
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}
_ZERO: Version = (0, 0, 0, 1, ())


def try_version(text: str) -> Version | None:
    """None for anything but a full version: no leading `v`, and all three numbers."""
    match = _VERSION.fullmatch(text)
    if match is None:
        return None
    parts = match[4].split(".") if match[4] else []
    if any(part.isdigit() and not re.fullmatch(_NUMBER, part) for part in parts):
        return None
    ranks = tuple((0, int(part), "") if part.isdigit() else (1, 0, part) for part in parts)
    return int(match[1]), int(match[2]), int(match[3]), 0 if parts else 1, ranks


def matches_range(version: str, allowed: str) -> bool:
    """Raises ValueError for a bad range. Kyverno reads a bad version as 0.0.0, and policies rely on it."""
    parsed = try_version(version) or _ZERO
    return any(all(test(parsed) for test in tests) for tests in _parse_range(allowed))


@cache_short(maxsize=256)
def _parse_range(text: str) -> list[list[Callable[[Version], bool]]]:
    options = [[_term(sign, bound) for sign, bound in _TERM.findall(part)] for part in text.split(" || ")]
    if not all(options):
        raise ValueError(f"{text[:80]!r} is not a range of versions, such as '>=1.2.0 <2.0.0'")
    return options


def _term(sign: str, text: str) -> Callable[[Version], bool]:
    holds = _OPERATORS.get(sign)
    if holds and (bound := try_version(text)):
        return lambda version: holds(version, bound)
    if not holds or not (wildcard := _WILDCARD.fullmatch(text)):
        raise ValueError(f"{(sign + text)[:80]!r} is not a comparison with a version, such as '>=1.2.0'")
    major, minor = int(wildcard[1]), int(wildcard[2] or 0)
    first: Version = (major, minor, 0, 1, ())
    past: Version = (major, minor + 1, 0, 1, ()) if wildcard[2] else (major + 1, 0, 0, 1, ())
    # Every version that the wildcard covers compares as equal to it.
    return lambda version: holds(first if first <= version < past else version, first)
