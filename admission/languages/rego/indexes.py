"""The indexes that `joins` finds a use for. They last as long as the data that they are about."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

from admission.base.errors import EvaluationError
from admission.languages.rego.meter import charge
from admission.languages.rego.runtime import Context
from admission.languages.rego.values import LazyObject, Set, Value, key_of, lookup

Visits: TypeAlias = "dict[Any, Visits]"
"""The keys that a loop must visit, each with those below it."""
Rows: TypeAlias = Callable[[Context], list[tuple[Value, list[Value]]]]
"""Gives each value that is found in the data, with the keys that lead to it."""

_SEEN_ONCE = object()


def visits(context: Context, root: str, rows: Rows, wanted: Set) -> "Visits | None":
    """None for all. Data that is read only once, as it is while it keeps changing, gets no index."""
    data = lookup(context.data, root)
    if context.replaced or context.stand_ins or not isinstance(data, LazyObject):
        return None
    kept = data.memo()
    if rows not in kept:
        kept[rows] = _SEEN_ONCE
        return None
    if (index := kept[rows]) is _SEEN_ONCE:
        index = kept[rows] = None  # other threads loop meanwhile, and a failure is not repeated
        with suppress(EvaluationError):  # the conflict may be in an object that the rule passes over
            index = kept[rows] = _index(rows(context))
    if index is None:
        return None
    found: Visits = {}
    for keys in (keys for value in wanted for keys in index.get(value, ())):
        charge(len(keys))
        level = found
        for key in keys:
            level = level.setdefault(key, {})
    return found


def visited(collection: Value, among: Visits) -> list[tuple[Value, Value]]:
    return [(key, lookup(collection, key)) for key in sorted(among)]


def _index(rows: list[tuple[Value, list[Value]]]) -> dict[Value, list[list[Value]]]:
    index: dict[Value, list[list[Value]]] = {}
    for value, keys in rows:
        index.setdefault(key_of(value), []).append(keys)
    return index
