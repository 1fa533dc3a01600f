"""Kyverno's functions on maps and lists."""

from itertools import chain, repeat

from admission.base.limits import MAP_BYTES, check_string_length
from admission.languages.jmespath.functions.registry import ARRAY, NUMBER, OBJECT, STRING, function, nothing
from admission.languages.jmespath.text import to_text
from admission.values import Json, JsonObject, same


@function("items", OBJECT | ARRAY, STRING, STRING, size=lambda collection, *_: MAP_BYTES * len(collection))
def items(collection: JsonObject | list[Json], key_name: str, value_name: str) -> list[JsonObject]:
    check_string_length(len(collection) * (len(key_name) + len(value_name)))
    pairs = enumerate(collection) if isinstance(collection, list) else sorted(collection.items())
    return [{key_name: key, value_name: value} for key, value in pairs]


@function("object_from_lists", ARRAY, ARRAY)
def object_from_lists(keys: list[Json], values: list[Json]) -> JsonObject:
    if any(key is None or isinstance(key, dict | list) for key in keys):
        raise ValueError("a key is not a string, a number or a boolean")
    return dict(zip(map(to_text, keys), chain(values, repeat(None)), strict=False))


@function("lookup", OBJECT | ARRAY, STRING | NUMBER, size=nothing)
def lookup(collection: JsonObject | list[Json], key: str | float) -> Json:
    if isinstance(collection, dict):
        if not isinstance(key, str):
            raise ValueError("the key of an object must be a string")
        return collection.get(key)
    if isinstance(key, str) or key % 1:
        raise ValueError("the index of an array must be a whole number")
    return collection[int(key)] if 0 <= key < len(collection) else None


@function("label_match", OBJECT, OBJECT)
def label_match(wanted: JsonObject, labels: JsonObject) -> bool:
    return all(key in labels and same(labels[key], value) for key, value in wanted.items())
