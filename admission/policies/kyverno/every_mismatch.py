"""Each place in which a value fails a pattern. A compiled check is much quicker, and gives only the first."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from admission.base.wildcard import compile_wildcard, has_wildcard
from admission.policies.kyverno.anchors import Anchor, parse_key
from admission.policies.kyverno.mismatch import ABSENT, Mismatch
from admission.policies.kyverno.patterns import CONDITIONS, Check, Compiler, has_wildcard_keys
from admission.values import Json, JsonObject, Path


def every_mismatch(pattern: Json, value: Json) -> list[Mismatch]:
    return _Walk().value(pattern, value, _Place(()))


class _Place(NamedTuple):
    path: Path

    def below(self, part: str | int) -> "_Place":
        return _Place((*self.path, part))

    @property
    def names(self) -> tuple[str, str]:
        """The last two keys, which tell whether a map's own keys take wildcards."""
        parent, name = (part if isinstance(part, str) else "" for part in ("", "", *self.path)[-2:])
        return parent, name


class _Walk:
    """It descends only into what the compiled check fails, so conditions have their usual meaning."""

    def __init__(self) -> None:
        self._compiler = Compiler()
        self._compiled: dict[tuple[int, str | None], Check] = {}

    def value(self, pattern: Json, value: Json, place: _Place) -> list[Mismatch]:
        if (whole := self._failure(pattern, None, value, place)) is None:
            return []
        # A map that is not set lacks each of its fields, as it does once an update has set one of them.
        value = {} if value is None and type(pattern) is dict else value
        return list(self._parts(pattern, value, place)) or [whole]

    def _parts(self, pattern: Json, value: Json, place: _Place) -> Iterator[Mismatch]:
        if type(pattern) is dict:
            for key in pattern if type(value) is dict else ():
                yield from self._field(pattern, key, value, place)
        elif type(value) is list and (each := pattern if type(pattern) is list else [pattern]):
            by_position = type(each[0]) is list
            for index, item in enumerate(value[: len(each)] if by_position else value):
                yield from self.value(each[index if by_position else 0], item, place.below(index))

    def _field(self, pattern: JsonObject, key: str, value: JsonObject, place: _Place) -> list[Mismatch]:
        anchor, name = parse_key(key)
        if anchor in CONDITIONS or (first := self._failure(pattern, key, value, place)) is None:
            return []
        parts: list[Mismatch] = []
        if has_wildcard_keys(*place.names) and has_wildcard(name):
            keys = filter(compile_wildcard(name), value)
            parts += filter(None, (self._failure(pattern, key, {one: value[one]}, place) for one in keys))
        elif anchor is Anchor.EXISTENCE and type(pattern[key]) is list:
            parts += (first for wanted in pattern[key] if self._compiler.some_item([wanted])(value[name]))
        elif anchor is not Anchor.NEGATION and pattern[key] != "*":
            parts = self.value(pattern[key], value.get(name), place.below(name))
            if name not in value:
                parts = [replace(part, found=ABSENT) for part in parts]
        return parts or [first]

    def _failure(self, pattern: Json, key: str | None, value: Json, place: _Place) -> Mismatch | None:
        """Against the pattern or, with a key, against that one of its fields."""
        if (which := (id(pattern), key)) not in self._compiled:
            part = pattern if key is None else {key: pattern[key]}
            self._compiled[which] = self._compiler.node(part, *place.names)
        mismatch = self._compiled[which](value)
        if mismatch is None or mismatch.outcome == "skip":
            return None
        return replace(mismatch, path=(*place.path, *mismatch.path))
