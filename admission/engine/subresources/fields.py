"""The fields that a rule reads and a subresource can change, and whether a write has changed them."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from admission.engine.subresources.table import ANNOTATIONS, LABELS, STATUS
from admission.kube.quantity import try_quantity
from admission.kube.read_paths import ANY, OBJECTS, Pattern, ReadPaths, parts_meet
from admission.values import Json, same


class Field(NamedTuple):
    pattern: Pattern
    """From the object's root."""
    whole: bool
    """If not, the rule learns only whether the field is there."""
    named: bool
    """Whether the rule asks for this very field, rather than for something that holds it."""

    def differs(self, old: Json, new: Json) -> bool:
        return _differs(old, new, self.pattern, self.whole)


@lru_cache(maxsize=4096)
def watched_fields(paths: ReadPaths, changes: tuple[Pattern, ...]) -> frozenset[Field]:
    return frozenset(
        field
        for pattern, whole in object_patterns(paths)
        for place in changes
        if (field := _within(pattern, whole, place))
    )


def object_patterns(paths: ReadPaths) -> Iterator[tuple[Pattern, bool]]:
    """Each from the object's root, with whether its value is read. The new object is the next old one."""
    for patterns, whole in ((paths.values, True), (paths.present, False)):
        for pattern in patterns:
            if not pattern or any(parts_meet(pattern[0], root) for root in OBJECTS):
                yield pattern[1:], whole


def only_lowers(old: Json, new: Json) -> bool:
    """Whether the two differ in nothing but amounts, of which the new ones are smaller."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(only_lowers(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(only_lowers, old, new))
    if same(old, new):
        return True
    before, after = try_quantity(str(old)), try_quantity(str(new))
    return before is not None and after is not None and not before < after


def _within(pattern: Pattern, whole: bool, place: Pattern) -> Field | None:
    if not all(map(parts_meet, pattern, place)) or (not whole and len(pattern) < len(place)):
        return None
    # Every status update changes the status, so reading the whole object is not reason enough to see it.
    if place == STATUS and pattern[:1] != STATUS:
        return None
    below = pattern[len(place) :]
    if below and below[-1].endswith(ANY):
        whole, below = True, below[:-1] if below[-1] == ANY else below
    depth = len(place) + (place in (LABELS, ANNOTATIONS))
    named = len(pattern) >= depth and not any(part.endswith(ANY) for part in pattern[:depth])
    return Field((*place, *below), whole, named)


def _differs(old: Json, new: Json, pattern: Pattern, whole: bool) -> bool:
    if not pattern:
        return not same(old, new) if whole else (old is None) != (new is None)
    part, rest = pattern[0], pattern[1:]
    if isinstance(old, dict | None) and isinstance(new, dict | None):
        old, new = old or {}, new or {}
        keys = [key for key in old | new if key.startswith(part[:-1])] if part.endswith(ANY) else [part]
        return any(_differs(old.get(key), new.get(key), rest, whole) for key in keys)
    if isinstance(old, list | None) and isinstance(new, list | None):
        return any(_differs(*pair, rest, whole) for pair in zip_longest(old or (), new or ()))
    return not same(old, new)
