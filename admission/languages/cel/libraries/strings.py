"""The strings extension, but for `format`. Positions count code points."""

import string
from typing import Any

from admission.base.errors import EvaluationError
from admission.languages.cel.library import Cost, Library
from admission.languages.cel.meter import Meter

library = Library()

_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)
ESCAPES = {ord(raw): f"\\{letter}" for raw, letter in zip('\a\b\f\n\r\t\v\\"', 'abfnrtv\\"', strict=True)}
# Unicode's White_Space, which Python's `strip` exceeds.
_SPACES = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))

library.method("trim", str, returns=str, cost=Cost.SCAN)(lambda text: text.strip(_SPACES))
library.method("reverse", str, returns=str, cost=Cost.SCAN)(lambda text: text[::-1])
library.function("strings.quote", str, returns=str)(lambda text: f'"{text.translate(ESCAPES)}"')


@library.method("lowerAscii", str, returns=str, cost=Cost.SCAN)
def lower_ascii(text: str) -> str:
    return text.lower() if text.isascii() else text.translate(_LOWER)


@library.method("upperAscii", str, returns=str, cost=Cost.SCAN)
def upper_ascii(text: str) -> str:
    return text.upper() if text.isascii() else text.translate(_UPPER)


def _position(text: str, position: int) -> int:
    if not 0 <= position <= len(text):
        raise EvaluationError(f"index out of range: {position}")
    return position


@library.method("charAt", str, int, returns=str, cost=Cost.FIXED)
def char_at(text: str, position: int) -> str:
    return text[_position(text, position) : position + 1]


@library.method("indexOf", str, str, returns=int, cost=Cost.SCAN)
@library.method("indexOf", str, str, int, returns=int, cost=Cost.SCAN)
def index_of(text: str, part: str, start: int = 0) -> int:
    """Past the end, cel-go finds nothing where the specification has an error."""
    if start < 0:
        raise EvaluationError(f"index out of range: {start}")
    return text.find(part, start) if part else start


@library.method("lastIndexOf", str, str, returns=int, cost=Cost.OWN)
@library.method("lastIndexOf", str, str, int, returns=int, cost=Cost.OWN)
def last_index_of(meter: Meter, text: str, part: str, start: int | None = None) -> int:
    # Searching backwards, Python can take time in proportion to both lengths.
    meter.charge(len(text) * (4 + len(part)) >> 6)
    if start is None:
        return text.rfind(part)
    if start < 0 or start >= len(text):
        return index_of(text, part, start)
    return text.rfind(part, 0, start + len(part))


@library.method("substring", str, int, returns=str, cost=Cost.SCAN)
@library.method("substring", str, int, int, returns=str, cost=Cost.SCAN)
def substring(text: str, start: int, end: int | None = None) -> str:
    if end is None:
        return text[_position(text, start) :]
    if start > end:
        raise EvaluationError(f"invalid substring range. start: {start}, end: {end}")
    return text[_position(text, start) : _position(text, end)]


@library.method("replace", str, str, str, returns=str, cost=Cost.OWN)
@library.method("replace", str, str, str, int, returns=str, cost=Cost.OWN)
def replace(meter: Meter, text: str, old: str, new: str, limit: int = -1) -> str:
    count = text.count(old) if limit < 0 else min(limit, text.count(old))
    meter.charge_text(len(text) + count * max(0, len(new) - len(old)))
    return text.replace(old, new, limit)


@library.method("split", str, str, returns=list, cost=Cost.OWN)
@library.method("split", str, str, int, returns=list, cost=Cost.OWN)
def split(meter: Meter, text: str, separator: str, limit: int = -1) -> list[str]:
    if len(text) > 64:
        meter.charge_text(len(text))
        count = text.count(separator) + 1 if separator else len(text)
        meter.charge_items(count if limit < 0 else min(limit, count))
    if limit == 0:
        return []
    if separator:
        return text.split(separator, limit - 1 if limit > 0 else -1)
    return [*text[: limit - 1], text[limit - 1 :]] if 0 < limit < len(text) else list(text)


@library.method("join", list, returns=str, cost=Cost.OWN)
@library.method("join", list, str, returns=str, cost=Cost.OWN)
def join(meter: Meter, parts: list[Any], separator: str = "") -> str:
    meter.charge(len(parts))
    length = 0
    for part in parts:
        if type(part) is not str:
            raise EvaluationError("join: invalid input: the list holds a value that is not a string")
        length += len(part) + len(separator)
    meter.charge_text(max(0, length - len(separator)))
    return separator.join(parts)
