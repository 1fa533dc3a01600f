"""Ranges of semantic versions, such as `>=1.2.0 <2.0.0 || 3.x`."""

import operator
import re
from collections.abc import Callable

from admission.base.caching import cache_short
from admission.base.semver import NUMBER, Version, try_version

_WILDCARD = re.compile(rf"{NUMBER}(?:\.{NUMBER})?\.x(?:\.x)?")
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
