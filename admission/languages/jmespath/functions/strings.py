"""Kyverno's functions on strings."""

import posixpath
from collections.abc import Callable
from itertools import takewhile

from admission.base.limits import ITEM_BYTES, MAP_BYTES, check_collection_length, check_string_length
from admission.base.wildcard import wildcard_match
from admission.languages.jmespath.functions.registry import NUMBER, STRING, function
from admission.languages.jmespath.semver import matches_range
from admission.languages.jmespath.text import to_text

_FEW_CHARACTERS = 64

function("compare", STRING, STRING)(lambda left, right: (left > right) - (left < right))
function("to_upper", STRING)(lambda text: _recase(text, str.upper))
function("to_lower", STRING)(lambda text: _recase(text, str.lower))
function("equal_fold", STRING, STRING)(lambda a, b: _recase(a, str.casefold) == _recase(b, str.casefold))
function("trim_prefix", STRING, STRING)(str.removeprefix)
function("truncate", STRING, NUMBER)(lambda text, length: text[: max(0, int(length))])
function("pattern_match", STRING, STRING | NUMBER)(
    lambda pattern, text: wildcard_match(pattern, to_text(text))
)
function("semver_compare", STRING, STRING, size=lambda _, ranges: MAP_BYTES * len(ranges))(matches_range)


def _recase(text: str, change: Callable[[str], str]) -> str:
    """Go changes case one character for one, so a sharp s never becomes `SS`."""
    if text.isascii():
        return change(text)
    table = {ord(one): changed for one in set(text) if len(changed := change(one)) == 1}
    return text.translate(table)


@function("trim", STRING, STRING)
def trim(text: str, characters: str) -> str:
    if len(characters) <= _FEW_CHARACTERS:
        return text.strip(characters)
    # `strip` searches them all anew for each character that it removes, and cannot be interrupted.
    goes = frozenset(characters).__contains__
    start = sum(map(len, takewhile(goes, text)))
    return text[start : len(text) - sum(map(len, takewhile(goes, reversed(text[start:]))))]


def _replaced_size(text: str, old: str, new: str, limit: float = -1) -> int:
    count = text.count(old) if int(limit) < 0 else min(text.count(old), int(limit))
    check_string_length(length := len(text) + count * (len(new) - len(old)))
    return length if count else 0


@function("replace_all", STRING, STRING, STRING, size=_replaced_size)
@function("replace", STRING, STRING, STRING, NUMBER, size=_replaced_size)
def replace(text: str, old: str, new: str, limit: float = -1) -> str:
    return text.replace(old, new, max(-1, min(int(limit), len(text) + 1)))


def _split_size(text: str, separator: str) -> int:
    check_collection_length(count := text.count(separator) + 1 if separator else len(text))
    return len(text) + ITEM_BYTES * count


@function("split", STRING, STRING, size=_split_size)
def split(text: str, separator: str) -> list[str]:
    return text.split(separator) if separator else list(text)


@function("to_boolean", STRING)
def to_boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError("the text is neither 'true' nor 'false'")
    return text.lower() == "true"


@function("path_canonicalize", STRING)
def path_canonicalize(path: str) -> str:
    # POSIX gives two leading slashes a meaning of their own, and Go does not.
    return posixpath.normpath(path).replace("//", "/") if path else ""
