"""The functions of the JMESPath specification. Kyverno replaces `sum` with its own."""

import math

from admission.base.limits import MAP_BYTES, check_string_length
from admission.languages.jmespath.functions.registry import (
    ANY,
    ARRAY,
    EXPRESSION,
    NUMBER,
    OBJECT,
    STRING,
    function,
    nothing,
    type_name,
)
from admission.languages.jmespath.runtime import Evaluator, Surroundings, bounded_list
from admission.languages.jmespath.text import to_number, to_text, try_float
from admission.values import Json, JsonObject, same

function("abs", NUMBER)(abs)
function("ceil", NUMBER)(lambda number: to_number(float(math.ceil(number))))
function("floor", NUMBER)(lambda number: to_number(float(math.floor(number))))
function("length", STRING | ARRAY | OBJECT)(len)
function("keys", OBJECT)(list)
function("values", OBJECT)(lambda mapping: list(mapping.values()))
function("starts_with", STRING, STRING)(str.startswith)
function("ends_with", STRING, STRING)(str.endswith)
function("reverse", STRING | ARRAY)(lambda sequence: sequence[::-1])
function("type", ANY)(lambda value: type_name(type(value)))
function("to_array", ANY, size=nothing)(lambda value: value if type(value) is list else [value])
function("not_null", ANY, variadic=True, size=nothing)(
    lambda *values: next((v for v in values if v is not None), None)
)
function("sort", ARRAY)(lambda items: sorted(_comparable(items)))
function("min", ARRAY, size=nothing)(lambda items: min(_comparable(items), default=None))
function("max", ARRAY, size=nothing)(lambda items: max(_comparable(items), default=None))


def _comparable(items: list[Json]) -> list[Json]:
    types = set(map(type, items))
    if not (types <= NUMBER or types <= STRING):
        raise ValueError("it compares only numbers, or only strings")
    return items


@function("avg", ARRAY)
def average(numbers: list[Json]) -> float:
    if not numbers or not set(map(type, numbers)) <= NUMBER:
        raise ValueError("it needs an array of one or more numbers")
    return to_number(sum(numbers) / len(numbers))


@function("contains", STRING | ARRAY, ANY)
def contains(whole: str | list[Json], part: Json) -> bool:
    if type(part) is str:
        return part in whole
    return type(whole) is list and any(same(item, part) for item in whole)


def _joined_size(separator: str, parts: list[Json]) -> int:
    length = sum(len(part) for part in parts if type(part) is str) + len(separator) * max(0, len(parts) - 1)
    check_string_length(length)
    return length


@function("join", STRING, ARRAY, size=_joined_size)
def join(separator: str, parts: list[Json]) -> str:
    if not set(map(type, parts)) <= STRING:
        raise ValueError("it joins only strings")
    return separator.join(parts)


@function("merge", OBJECT, variadic=True)
def merge(*mappings: JsonObject) -> JsonObject:
    return {key: value for mapping in mappings for key, value in mapping.items()}


@function("to_string", ANY)
def to_string(value: Json) -> str:
    text = to_text(value)
    check_string_length(len(text))
    return text


@function("to_number", ANY)
def as_number(value: Json) -> Json:
    if type(value) is str:
        number = try_float(value)
        return None if number is None else to_number(number)
    return value if type(value) in NUMBER else None


@function("map", EXPRESSION, ARRAY, uses_door=True)
def apply_to_each(door: Surroundings, expression: Evaluator, items: list[Json]) -> list[Json]:
    door.deadline.spend(MAP_BYTES * len(items))
    return bounded_list((expression(item, door) for item in items), door)


@function("sort_by", ARRAY, EXPRESSION, uses_door=True)
def sort_by(door: Surroundings, items: list[Json], key: Evaluator, descending: bool = False) -> list[Json]:
    if len(items) < 2:
        return items
    keys = _comparable(apply_to_each(door, key, items))
    return [items[place] for place in sorted(range(len(items)), key=keys.__getitem__, reverse=descending)]


@function("min_by", ARRAY, EXPRESSION, uses_door=True, size=nothing)
def min_by(door: Surroundings, items: list[Json], key: Evaluator) -> Json:
    return sort_by(door, items, key)[0] if items else None


@function("max_by", ARRAY, EXPRESSION, uses_door=True, size=nothing)
def max_by(door: Surroundings, items: list[Json], key: Evaluator) -> Json:
    return sort_by(door, items, key, descending=True)[0] if items else None
