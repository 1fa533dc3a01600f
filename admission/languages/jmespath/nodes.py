"""The callable for each kind of expression, given the callables of its parts."""

import operator
from collections.abc import Sequence

from admission.base.limits import check_collection_length, check_turn
from admission.languages.jmespath.runtime import (
    Evaluator,
    FieldPath,
    NotFound,
    NullArgument,
    Surroundings,
    bounded_list,
    is_true,
)
from admission.values import Json, same

_ORDERINGS = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}
_NUMBERS = (int, float)
_FEW = 32


def _counted(items: list[Json], door: Surroundings) -> list[Json]:
    """A new list of values that are there already. The projection around a short one has paid for it."""
    if len(items) > _FEW:
        door.deadline.spend(8 * len(items))
    return items


def current(value: Json, door: Surroundings) -> Json:
    return value


def constant(result: Json) -> Evaluator:
    return lambda value, door: result


def fields(keys: FieldPath, strict_source: str | None) -> Evaluator:
    """A run of keys. It subscripts, as `get` would pass by a lazy root's `__missing__`."""

    def read(value: Json, door: Surroundings) -> Json:
        try:
            for key in keys:
                value = value[key]
        except KeyError:
            if strict_source is None:
                return None
            raise NotFound(key, strict_source) from None
        except TypeError:
            if isinstance(value, dict):
                raise
            return None
        return value

    return read


def chain(steps: Sequence[str | Evaluator], strict_source: str | None) -> Evaluator:
    """Keys mixed with other steps. A missing key ends the chain, where a null goes on to the next step."""

    def walk(value: Json, door: Surroundings) -> Json:
        for step in steps:
            if not isinstance(step, str):
                value = step(value, door)
            elif isinstance(value, dict):
                try:
                    value = value[step]
                except KeyError:
                    if strict_source is None:
                        return None
                    raise NotFound(step, strict_source) from None
            else:
                value = None
        return value

    return walk


def index(position: int) -> Evaluator:
    return lambda value, door: (
        value[position] if type(value) is list and -len(value) <= position < len(value) else None
    )


def sliced(bounds: slice) -> Evaluator:
    return lambda value, door: _counted(value[bounds], door) if type(value) is list else None


def pipe(left: Evaluator, right: Evaluator) -> Evaluator:
    return lambda value, door: right(left(value, door), door)


def either(left: Evaluator, right: Evaluator) -> Evaluator:
    def first_true(value: Json, door: Surroundings) -> Json:
        found = left(value, door)
        return found if found or type(found) in _NUMBERS else right(value, door)

    return first_true


def with_default(operand: Evaluator, default: Json) -> Evaluator:
    """`either`, with a literal on the right."""
    return lambda value, door: (
        found if (found := operand(value, door)) or type(found) in _NUMBERS else default
    )


def both(left: Evaluator, right: Evaluator) -> Evaluator:
    return lambda value, door: right(value, door) if is_true(found := left(value, door)) else found


def negation(operand: Evaluator) -> Evaluator:
    return lambda value, door: not is_true(operand(value, door))


def equals_text(left: Evaluator, text: str, wanted: bool) -> Evaluator:
    return lambda value, door: (left(value, door) == text) is wanted


def comparison(name: str, left: Evaluator, right: Evaluator) -> Evaluator:
    if name in ("eq", "ne"):
        wanted = name == "eq"

        def equality(value: Json, door: Surroundings) -> Json:
            check_turn()
            return same(left(value, door), right(value, door)) is wanted

        return equality
    holds = _ORDERINGS[name]

    def order(value: Json, door: Surroundings) -> Json:
        first, second = left(value, door), right(value, door)
        return holds(first, second) if type(first) in _NUMBERS and type(second) in _NUMBERS else None

    return order


def null_if_unset(operand: Evaluator) -> Evaluator:
    def attempt(value: Json, door: Surroundings) -> Json:
        try:
            return operand(value, door)
        except NullArgument:
            return None

    return attempt


def flatten(operand: Evaluator) -> Evaluator:
    def flattened(value: Json, door: Surroundings) -> Json:
        items = operand(value, door)
        if type(items) is not list:
            return None
        flat: list[Json] = []
        for item in items:
            if type(item) is list:
                flat += item
            else:
                flat.append(item)
        if len(flat) <= _FEW:
            return flat
        check_collection_length(len(flat))
        return _counted(flat, door)

    return flattened


def flatten_without_nulls(operand: Evaluator) -> Evaluator:
    """A `[]` with nothing after it."""

    def flattened(value: Json, door: Surroundings) -> Json:
        items = operand(value, door)
        if type(items) is not list:
            return None
        flat: list[Json] = []
        for item in items:
            if type(item) is list:
                flat += item
            elif item is not None:
                flat.append(item)
        if len(flat) > _FEW:
            check_collection_length(len(flat))
            _counted(flat, door)
        return [item for item in flat if item is not None] if None in flat else flat

    return flattened


def map_values(operand: Evaluator) -> Evaluator:
    return lambda value, door: (
        _counted(list(found.values()), door) if isinstance(found := operand(value, door), dict) else None
    )


def filtered(operand: Evaluator, condition: Evaluator) -> Evaluator:
    def kept(value: Json, door: Surroundings) -> Json:
        items = operand(value, door)
        if type(items) is not list:
            return None
        results = []
        for item in items:
            door.deadline.check()
            if (found := condition(item, door)) or type(found) in _NUMBERS:
                results.append(item)
        return results if len(results) <= _FEW else _counted(results, door)

    return kept


def projection(operand: Evaluator, each: Evaluator, may_grow: bool, item_bytes: int) -> Evaluator:
    """`item_bytes` is what `each` builds for one item, beside what counts itself."""

    def without_nulls(value: Json, door: Surroundings) -> Json:
        items = operand(value, door)
        if type(items) is not list:
            return None
        return _counted([item for item in items if item is not None] if None in items else items, door)

    def projected(value: Json, door: Surroundings) -> Json:
        items = operand(value, door)
        if type(items) is not list:
            return None
        door.deadline.spend(item_bytes * len(items))
        if may_grow:
            return bounded_list((found for item in items if (found := each(item, door)) is not None), door)
        return [found for item in items if (found := each(item, door)) is not None]

    return without_nulls if each is current else projected


def key_projection(operand: Evaluator, keys: FieldPath) -> Evaluator:
    """The commonest projection, `items[].a.b`, with no call for each item."""

    def projected(value: Json, door: Surroundings) -> Json:
        items = operand(value, door)
        if type(items) is not list:
            return None
        results = []
        for item in items:
            for key in keys:
                if type(item) is not dict or (item := item.get(key)) is None:
                    break
            else:
                results.append(item)
        return results if len(results) <= _FEW else _counted(results, door)

    return projected


def select_keys(keys: Sequence[str]) -> Evaluator:
    """`[a, b, c]` below the root."""

    def selected(value: Json, door: Surroundings) -> Json:
        if type(value) is dict:
            return list(map(value.get, keys))
        return None if value is None else [None] * len(keys)

    return selected


def select_list(parts: Sequence[Evaluator], may_grow: bool) -> Evaluator:
    def selected(value: Json, door: Surroundings) -> Json:
        if value is None:
            return None
        if may_grow:
            return bounded_list((part(value, door) for part in parts), door)
        return [part(value, door) for part in parts]

    return selected


def select_map(names: Sequence[str], values: Evaluator) -> Evaluator:
    return lambda value, door: None if value is None else dict(zip(names, values(value, door), strict=True))
