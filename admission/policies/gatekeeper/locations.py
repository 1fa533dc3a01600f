"""A mutator's `location`, such as `spec.containers[name: *].image`, and changing what is there."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Final

from admission.base.errors import EvaluationError, PolicyError
from admission.kube.read_paths import ITEM, Pattern
from admission.values import Json, JsonObject, same

MAX_STEPS = 128

_WORD = r"""[-\w]+|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_FIELD = re.compile(
    rf"\s*(?P<field>{_WORD})\s*(?:\[\s*(?P<key>{_WORD})\s*:\s*(?P<value>\*|{_WORD})\s*\]\s*)?(?P<dot>\.|\Z)",
    re.ASCII | re.DOTALL,
)

MISSING: Final[Json] = object()

Setter = Callable[[Json], Json]
"""From the value that is there, or MISSING, to the one that should be. Giving it back changes nothing."""


@dataclass(frozen=True, slots=True)
class Item:
    """Those of a list's items that have this value at the key. None stands for all of them."""

    key: str
    value: str | int | None

    def is_in(self, item: Json) -> bool:
        return self.value is None or (type(item) is dict and same(item.get(self.key), self.value))


Steps = tuple[str | Item, ...]


def parse_location(text: str) -> Steps:
    steps: list[str | Item] = []
    position = 0
    while len(steps) < MAX_STEPS and (found := _FIELD.match(text, position)):
        steps.append(_unquoted(found["field"]))
        if found["key"]:
            value = found["value"]
            wanted = None if value == "*" else int(value) if _is_number(value) else _unquoted(value)
            steps.append(Item(_unquoted(found["key"]), wanted))
        if not found["dot"]:
            return tuple(steps)
        position = found.end()
    fix = 'write it as in spec.containers[name: *].image, with a key that holds a dot or slash in "quotes"'
    raise PolicyError(f"the path cannot be read from character {position + 1} on", fix=fix)


def as_pattern(steps: Steps) -> Pattern:
    return ("object", *(ITEM if isinstance(step, Item) else step for step in steps))


@dataclass(frozen=True, slots=True)
class Location:
    text: str
    steps: Steps
    must_exist: Mapping[int, bool]
    """The path tests, by the position of the step that each is about."""

    def changed(self, obj: JsonObject, setter: Setter) -> JsonObject:
        """What is missing on the way is made. With nothing to change, it gives the object itself."""
        result: JsonObject = self._below(obj, 0, setter)
        return result

    def _below(self, parent: Json, depth: int, setter: Setter) -> Json:
        step = self.steps[depth]
        if (type(parent), type(step)) not in ((dict, str), (list, Item)):
            wanted = f"a map to hold {step}" if isinstance(step, str) else "a list"
            raise EvaluationError(f"the location {self.text} needs {wanted}, and the object has another type")
        if isinstance(step, str):
            old = MISSING if parent.get(step) is None else parent[step]
            new = self._at(old, depth, setter)
            return parent if new is old else parent | {step: new}
        items = [self._at(item, depth, setter) if step.is_in(item) else item for item in parent]
        if step.value is not None and not any(map(step.is_in, parent)):
            added = self._at(MISSING, depth, setter)
            return parent if added is MISSING else [*parent, added]
        return parent if all(new is old for new, old in zip(items, parent, strict=True)) else items

    def _at(self, old: Json, depth: int, setter: Setter) -> Json:
        exists = old is not MISSING
        if self.must_exist.get(depth, exists) != exists:
            return old
        if depth == len(self.steps) - 1:
            new = setter(old)
            return old if same(old, new) else new
        step = self.steps[depth]
        blank: Json = [] if isinstance(self.steps[depth + 1], Item) else {}
        start = old if exists else {step.key: step.value} if isinstance(step, Item) else blank
        new = self._below(start, depth + 1, setter)
        return old if new is start else new


def _is_number(word: str) -> bool:
    return word.isdecimal() and len(word) < 19


def _unquoted(word: str) -> str:
    return re.sub(r"\\(.)", r"\1", word[1:-1], flags=re.DOTALL) if word[0] in "\"'" else word
