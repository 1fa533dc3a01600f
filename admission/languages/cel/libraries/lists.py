"""The lists extension, and Kubernetes' functions on lists."""

from collections.abc import Iterable
from functools import partial
from itertools import pairwise
from typing import Any

from admission.base.errors import EvaluationError
from admission.base.limits import check_collection_length
from admission.languages.cel.library import Cost, Library
from admission.languages.cel.meter import CHARACTERS_SHIFT, Meter
from admission.languages.cel.objects import NONE, Duration, Optional
from admission.languages.cel.operators import add, compare, contains, equal, sort_by
from admission.languages.cel.runtime import NUMBERS, check_depth, no_overload

library = Library()

library.method("reverse", list, returns=list)(lambda items: items[::-1])
library.method("sort", list, returns=list, cost=Cost.OWN)(lambda meter, items: sort_by(meter, items, items))


@library.method("first", list, returns=Optional, cost=Cost.FIXED)
def first(items: list[Any]) -> Optional:
    return Optional(items[0]) if items else NONE


@library.method("last", list, returns=Optional, cost=Cost.FIXED)
def last(items: list[Any]) -> Optional:
    return first(items[-1:])


@library.function("lists.range", int, returns=list, cost=Cost.OWN)
def numbers_below(meter: Meter, count: int) -> list[int]:
    meter.charge_items(max(count, 0))
    return list(range(count))


@library.method("slice", list, int, int, returns=list)
def slice_of(items: list[Any], start: int, end: int) -> list[Any]:
    if start < 0 or end < 0:
        problem = "negative indexes not supported"
    elif start > end:
        problem = "start index must be less than or equal to end index"
    elif end > len(items):
        problem = f"list is length {len(items)}"
    else:
        return items[start:end]
    raise EvaluationError(f"cannot slice({start}, {end}), {problem}")


@library.method("flatten", list, returns=list, cost=Cost.OWN)
@library.method("flatten", list, int, returns=list, cost=Cost.OWN)
def flatten(meter: Meter, items: list[Any], levels: int = 1, depth: int = 0) -> list[Any]:
    if levels < 0:
        raise EvaluationError("level must be non-negative")
    check_depth(depth)
    flat: list[Any] = []
    for item in items:
        part = flatten(meter, item, levels, depth + 1) if type(item) is list and depth < levels else [item]
        meter.charge(3 + len(part))
        check_collection_length(len(flat) + len(part))
        flat += part
    meter.hold(8 * len(flat))
    return flat


@library.method("distinct", list, returns=list, cost=Cost.OWN)
def distinct(meter: Meter, items: list[Any]) -> list[Any]:
    meter.charge_items(len(items))
    if all(type(item) is str for item in items):
        return list(dict.fromkeys(items))
    kept: list[Any] = []
    for item in items:
        if not contains(meter, kept, item):
            kept.append(item)
    return kept


@library.method("includes", object, object, returns=bool, cost=Cost.OWN)
def includes(meter: Meter, holder: Any, wanted: Any) -> bool:
    """For a field that holds either one value or a list of them. It is no search in a string."""
    return bool(contains(meter, holder, wanted) if type(holder) is list else equal(meter, holder, wanted))


def _ordering(meter: Meter, left: Any, right: Any) -> int:
    meter.charge(4 + (len(left) >> CHARACTERS_SHIFT if type(left) in (str, bytes) else 0))
    return compare(left, right)


@library.method("isSorted", list, returns=bool, cost=Cost.OWN)
def is_sorted(meter: Meter, items: list[Any]) -> bool:
    return all(_ordering(meter, left, right) <= 0 for left, right in pairwise(items))


def extreme(name: str, direction: int, meter: Meter, items: list[Any]) -> Any:
    """The least item, or with a `direction` of 1 the greatest."""
    if not items:
        raise EvaluationError(f"{name} called on empty list")
    best = items[0]
    for item in items:
        if _ordering(meter, item, best) == direction:
            best = item
    return best


library.method("min", list, cost=Cost.OWN)(partial(extreme, "min", -1))
library.method("max", list, cost=Cost.OWN)(partial(extreme, "max", 1))


@library.method("sum", list, cost=Cost.OWN)
def total(meter: Meter, items: list[Any]) -> Any:
    meter.charge(4 * len(items))
    if items and type(items[0]) not in (*NUMBERS, Duration):
        no_overload("sum", items)
    result = items[0] if items else 0
    for item in items[1:]:
        result = add(meter, result, item)
    return result


def _search(meter: Meter, items: list[Any], wanted: Any, positions: Iterable[int]) -> int:
    meter.charge(3 * len(items))
    return next((position for position in positions if equal(meter, items[position], wanted)), -1)


@library.method("indexOf", list, object, returns=int, cost=Cost.OWN)
def first_position(meter: Meter, items: list[Any], wanted: Any) -> int:
    return _search(meter, items, wanted, range(len(items)))


@library.method("lastIndexOf", list, object, returns=int, cost=Cost.OWN)
def last_position(meter: Meter, items: list[Any], wanted: Any) -> int:
    return _search(meter, items, wanted, reversed(range(len(items))))
