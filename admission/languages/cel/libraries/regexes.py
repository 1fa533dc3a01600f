"""`matches`, Kubernetes' `find` and `findAll`, and the `regex` extension."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from admission.base import limits
from admission.base.errors import EvaluationError
from admission.base.regex import Regex, check_search, successive_matches
from admission.languages.cel.library import Cost, Library
from admission.languages.cel.meter import CHARACTERS_SHIFT, SHORT_TEXT, Meter
from admission.languages.cel.objects import NONE, Optional

library = Library()

_MATCH_COST = 40
_REFERENCE = re.compile(r"\\(.?)", re.DOTALL)


@library.function("matches", str, str, returns=bool, pattern=1, cost=Cost.OWN)
@library.method("matches", str, str, returns=bool, pattern=1, cost=Cost.OWN)
def matches(meter: Meter, text: str, regex: Regex) -> bool:
    _charge_search(meter, text, regex)
    # Given a str, RE2's wrapper takes as long again to turn the offsets into characters.
    return regex.search(text.encode()) is not None


def _charge_search(meter: Meter, text: str, regex: Regex) -> None:
    """At worst, RE2 runs every instruction of its program for each character, and cannot be interrupted."""
    length = len(text)
    meter.charge(_MATCH_COST + (length * (8 + regex.programsize) >> 6 if length > SHORT_TEXT else length))
    if length > SHORT_TEXT:
        check_search(regex, text)


def _each(meter: Meter, text: str, regex: Regex, limit: int = -1) -> Iterator[Any]:
    return islice(_successive(meter, text, regex), None if limit < 0 else limit)


def _successive(meter: Meter, text: str, regex: Regex) -> Iterator[Any]:
    _charge_search(meter, text, regex)
    for match in successive_matches(regex, text):
        meter.charge(_MATCH_COST)
        if meter.deadline is not None:
            meter.deadline.spend(limits.ITEM_BYTES + match.end() - match.start())
        yield match


@library.method("find", str, str, returns=str, pattern=1, cost=Cost.OWN)
def find(meter: Meter, text: str, regex: Regex) -> str:
    return "".join(find_all(meter, text, regex, 1))


@library.method("findAll", str, str, returns=list, pattern=1, cost=Cost.OWN)
@library.method("findAll", str, str, int, returns=list, pattern=1, cost=Cost.OWN)
def find_all(meter: Meter, text: str, regex: Regex, limit: int = -1) -> list[str]:
    return [match[0] for match in _each(meter, text, regex, limit)]


def _extracted(meter: Meter, text: str, regex: Regex, limit: int) -> list[str]:
    if regex.groups > 1:
        raise EvaluationError(f'regular expression has more than one capturing group: "{regex.pattern}"')
    found = (match[regex.groups] for match in _each(meter, text, regex, limit))
    return [each for each in found if each or not regex.groups]


@library.function("regex.extract", str, str, returns=Optional, pattern=1, cost=Cost.OWN)
def extract(meter: Meter, text: str, regex: Regex) -> Optional:
    found = _extracted(meter, text, regex, 1)
    return Optional(found[0]) if found else NONE


@library.function("regex.extractAll", str, str, returns=list, pattern=1, cost=Cost.OWN)
def extract_all(meter: Meter, text: str, regex: Regex) -> list[str]:
    return _extracted(meter, text, regex, -1)


@library.function("regex.replace", str, str, str, returns=str, pattern=1, cost=Cost.OWN)
@library.function("regex.replace", str, str, str, int, returns=str, pattern=1, cost=Cost.OWN)
def replace(meter: Meter, text: str, regex: Regex, replacement: str, limit: int = -1) -> str:
    template = _REFERENCE.split(replacement)
    pieces, position, length = [], 0, 0
    for match in _each(meter, text, regex, limit):
        pieces.append(text[position : match.start()])
        position = match.end()
        for number, part in enumerate(template):
            pieces.append(_group(match, regex.groups, part) if number % 2 else part)
            length += len(pieces[-1])
            meter.charge(10 + (len(pieces[-1]) >> CHARACTERS_SHIFT))
            limits.check_string_length(length)
    meter.hold(length + len(text))
    return "".join(pieces) + text[position:]


def _group(match: Any, groups: int, reference: str) -> str:
    if reference == "\\":
        return reference
    if not "0" <= reference <= "9":
        raise EvaluationError("invalid replacement string: \\ must be followed by a digit or \\")
    if int(reference) > groups:
        raise EvaluationError(
            f"replacement string references group {reference} but regex has only {groups} group(s)"
        )
    return match[int(reference)] or ""
