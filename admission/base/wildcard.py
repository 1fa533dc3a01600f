"""Wildcard patterns, in which `*` is any text and `?` is one character. Nothing else is special."""

from collections.abc import Callable, Iterable

from admission.base.caching import cache_short
from admission.base.errors import LimitExceeded
from admission.base.limits import check_turn
from admission.base.regex import check_search, compile_regex

Predicate = Callable[[str], bool]

MAX_REGEX_WILDCARD = 2048
_LONG_TEXT = 1024


def has_wildcard(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


@cache_short(maxsize=4096)
def compile_wildcard(pattern: str) -> Predicate:
    check_turn()
    if not has_wildcard(pattern):
        return lambda text: text == pattern
    if not pattern.strip("*?"):
        least = pattern.count("?")
        return (lambda text: len(text) >= least) if "*" in pattern else (lambda text: len(text) == least)
    if "?" in pattern:
        return _by_regex(pattern)
    first, *middle, last = pattern.split("*")

    def matches(text: str) -> bool:
        start, end = len(first), len(text) - len(last)
        if end < start or not text.startswith(first) or not text.endswith(last):
            return False
        if end > _LONG_TEXT:
            check_turn()
        for part in middle:
            if (start := text.find(part, start, end)) < 0:
                return False
            start += len(part)
        return True

    return matches


def _by_regex(pattern: str) -> Predicate:
    """A condition tries an object's value as a pattern too, so one of any length must be able to miss."""
    least = len(pattern) - pattern.count("*")

    def past_limit(text: str) -> bool:
        if len(text) < least:
            return False
        raise LimitExceeded(f"a pattern with ? went past the limit of {MAX_REGEX_WILDCARD:,} characters")

    if len(pattern) > MAX_REGEX_WILDCARD:
        return past_limit
    source = "".join({"*": ".*", "?": "."}.get(c) or f"\\x{{{ord(c):x}}}" for c in pattern)
    regex = compile_regex(f"(?s){source}")

    def matches(text: str) -> bool:
        check_turn()
        check_search(regex, text)
        return regex.fullmatch(text) is not None

    return matches


def wildcard_match(pattern: str, text: str) -> bool:
    return compile_wildcard(pattern)(text) if "*" in pattern or "?" in pattern else pattern == text


def compile_wildcards(patterns: Iterable[str]) -> Predicate:
    """True for a text that any of the patterns matches."""
    listed = tuple(patterns)
    exact = frozenset(pattern for pattern in listed if not has_wildcard(pattern))
    loose = [compile_wildcard(pattern) for pattern in listed if has_wildcard(pattern)]
    if not loose:
        return exact.__contains__
    return lambda text: text in exact or any(matches(text) for matches in loose)
