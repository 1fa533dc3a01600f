"""Wildcard patterns, in which `*` is any text and `?` is one character. Nothing else is special."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from admission.regex import compile_regex

Predicate = Callable[[str], bool]


def has_wildcard(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


@lru_cache(maxsize=4096)
def compile_wildcard(pattern: str) -> Predicate:
    if not has_wildcard(pattern):
        return lambda text: text == pattern
    if not pattern.strip("*?"):
        least = pattern.count("?")
        return (lambda text: len(text) >= least) if "*" in pattern else (lambda text: len(text) == least)
    if "?" in pattern:
        source = "".join({"*": ".*", "?": "."}.get(c) or f"\\x{{{ord(c):x}}}" for c in pattern)
        regex = compile_regex(f"(?s){source}")
        return lambda text: regex.fullmatch(text) is not None
    first, *middle, last = pattern.split("*")

    def matches(text: str) -> bool:
        start, end = len(first), len(text) - len(last)
        if end < start or not text.startswith(first) or not text.endswith(last):
            return False
        for part in middle:
            if (start := text.find(part, start, end)) < 0:
                return False
            start += len(part)
        return True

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
