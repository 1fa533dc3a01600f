"""Functions of strings, and of versions."""

import re
from collections.abc import Callable

from admission.base.semver import Version, try_version
from admission.languages.rego.builtins.registry import (
    ANY,
    ARRAY,
    NUMBER,
    OBJECT,
    SET,
    STRING,
    all_of,
    builtin,
    require,
    unguarded,
)
from admission.languages.rego.meter import CHARACTERS_SHIFT, charge, charge_items, charge_text
from admission.languages.rego.numbers import Number, whole
from admission.languages.rego.printing import join
from admission.languages.rego.values import UNDEFINED, Value, sorted_members

_SPACES = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_TEXTS = STRING | ARRAY | SET
_TOLERATED = re.compile(r"(?<![0-9A-Za-z])0+(?=[0-9])|(?<=[0-9])[-+]$")
"""What OPA allows in a version and the standard does not: the zero of 22.04.1, and an empty suffix."""


def _test(name: str, test: Callable[[str, str], bool]) -> None:
    @unguarded(name, STRING, STRING)
    def call(text: Value, part: Value) -> Value:
        if type(text) is not str or type(part) is not str:
            return UNDEFINED
        if len(text) > 256:
            charge(len(text) >> CHARACTERS_SHIFT)
        return test(text, part)


_test("startswith", str.startswith)
_test("endswith", str.endswith)
_test("contains", str.__contains__)


def _any_match(name: str, test: Callable[[str, tuple[str, ...]], bool]) -> None:
    @builtin(name, _TEXTS, _TEXTS)
    def call(texts: Value, parts: Value) -> bool:
        wanted = (parts,) if type(parts) is str else tuple(all_of(parts, STRING))
        work = len(wanted) + (sum(map(len, wanted)) >> CHARACTERS_SHIFT)
        for text in [texts] if type(texts) is str else all_of(texts, STRING):
            charge(work)
            if test(text, wanted):
                return True
        return False


_any_match("strings.any_prefix_match", str.startswith)
_any_match("strings.any_suffix_match", str.endswith)


def _reshaping(name: str, arity: int, reshape: Callable[..., str]) -> None:
    """For a function whose result is about as long as its first argument."""

    @builtin(name, *[STRING] * arity)
    def call(text: str, *others: str) -> str:
        charge_text(len(text))
        return reshape(text, *others)


def _recased(text: str, recase: Callable[[str], str]) -> str:
    """Go changes each character by itself, and into one other."""
    if text.isascii():
        return recase(text)
    changes = {ord(one): new for one in set(text) if len(new := recase(one)) == 1}
    return text.translate({ord("\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}"): recase("I")} | changes)


def _trimmed(trim: Callable[[str, str], str]) -> Callable[[str, str], str]:
    """Python looks through all the characters to cut for each one that it cuts."""

    def call(text: str, cut: str) -> str:
        if len(cut) > 256:
            cut = "".join(set(cut))
            charge_text(len(text) * len(cut) >> CHARACTERS_SHIFT)
        return trim(text, cut)

    return call


_reshaping("lower", 1, lambda text: _recased(text, str.lower))
_reshaping("upper", 1, lambda text: _recased(text, str.upper))
_reshaping("strings.reverse", 1, lambda text: text[::-1])
_reshaping("trim_space", 1, lambda text: text.strip(_SPACES))
_reshaping("trim", 2, _trimmed(str.strip))
_reshaping("trim_left", 2, _trimmed(str.lstrip))
_reshaping("trim_right", 2, _trimmed(str.rstrip))
_reshaping("trim_prefix", 2, str.removeprefix)
_reshaping("trim_suffix", 2, str.removesuffix)

builtin("concat", STRING, ARRAY | SET)(lambda glue, parts: join(glue, all_of(sorted_members(parts), STRING)))
builtin("strings.count", STRING, STRING)(str.count)


@builtin("split", STRING, STRING)
def split(text: str, separator: str) -> list[str]:
    charge_items(text.count(separator))
    charge_text(len(text))
    return text.split(separator) if separator else list(text)


@builtin("replace", STRING, STRING, STRING)
def replace(text: str, old: str, new: str) -> str:
    charge_text(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


@builtin("strings.replace_n", OBJECT, STRING)
def replace_many(changes: dict[str, str], text: str) -> str:
    """One pass. Where several keys fit, the first in sorted order wins."""
    all_of([*changes, *changes.values()], STRING)
    olds = sorted(old for old in changes if old)
    work = 1 + len(olds) + (sum(map(len, olds)) >> CHARACTERS_SHIFT)
    pieces, position, between = [], 0, changes.get("", "")
    while position < len(text):
        charge(work, 16)
        old = next((old for old in olds if text.startswith(old, position)), "")
        pieces += [between, changes[old] if old else text[position]]
        position += len(old) or 1
    return join("", [*pieces, between])


@builtin("substring", STRING, NUMBER, NUMBER)
def substring(text: str, offset: Number, length: Number) -> str:
    start = whole(offset)
    require(start >= 0)
    found = text[start:] if whole(length) < 0 else text[start : start + whole(length)]
    charge_text(len(found))
    return found


@builtin("indexof", STRING, STRING)
def index_of(text: str, part: str) -> int:
    require(part)
    return text.find(part)


@builtin("indexof_n", STRING, STRING)
def indexes_of(text: str, part: str) -> list[int]:
    require(part)
    found = [-1]
    while (index := text.find(part, found[-1] + 1)) >= 0:
        charge_items(1 + (len(part) >> CHARACTERS_SHIFT))
        found.append(index)
    return found[1:]


def _version(text: str) -> Version | None:
    charge(len(text))
    return try_version(_TOLERATED.sub("", text.removeprefix("v")))


@builtin("semver.is_valid", ANY)
def is_version(text: Value) -> bool:
    return type(text) is str and _version(text) is not None


@builtin("semver.compare", STRING, STRING)
def compare_versions(left: str, right: str) -> Value:
    first, second = _version(left), _version(right)
    return (first > second) - (first < second) if first and second else UNDEFINED
