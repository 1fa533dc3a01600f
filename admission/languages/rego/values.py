"""Rego's values: JSON as it is, with sets, and with keys that are not strings.

Python's own `==` and `hash` are never used on a collection. They take true for 1, and cannot be
interrupted on a value that holds another many times over.
"""

from collections.abc import Hashable, Iterable, Mapping
from enum import Enum
from typing import Any, TypeAlias

from admission.base.limits import ITEM_BYTES
from admission.languages.rego.meter import CHARACTERS_SHIFT, Meter, charge, running
from admission.languages.rego.numbers import NUMBERS, Written, exact

Value: TypeAlias = Any
Rank: TypeAlias = tuple[Any, ...]


class _Undefined(Enum):
    UNDEFINED = "undefined"


UNDEFINED = _Undefined.UNDEFINED
_BOOLEANS = (object(), object())


class Key(tuple[Any, ...]):
    """Stands for a key or a member that is no string. It holds a form that can be hashed."""

    value: Value


class Set(dict[str | Key, Value]):
    """Each member, under its `key_of`."""

    __slots__ = ()


class LazyObject:
    """An object in `data` whose fields are read on demand. A field is plain JSON or another LazyObject."""

    def child(self, key: str) -> Value:
        """The field, or UNDEFINED."""
        raise NotImplementedError

    def children(self) -> Mapping[str, Value]:
        raise NotImplementedError

    def keep(self, key: str) -> None:
        """This field mattered. With only the fields that were kept, the evaluation gives the same result."""

    def memo(self) -> dict[Any, Any]:
        """A place for indexes. Evaluations that meet the very same data may be given the same one."""
        return {}


TYPE_NAMES: dict[type, str] = {
    type(None): "null",
    bool: "boolean",
    int: "number",
    float: "number",
    Written: "number",
    str: "string",
    list: "array",
    dict: "object",
    Set: "set",
}


def rank(value: Value) -> Rank:
    """A tuple that sorts as OPA sorts values, and is equal for equal ones."""
    kind = type(value)
    if kind is str:
        if len(value) > 1024:
            charge(len(value) >> CHARACTERS_SHIFT)
        return (3, value)
    if kind in NUMBERS:
        return (2, exact(value))
    if kind is bool:
        return (1, value)
    if value is None:
        return (0,)
    charge(1 + len(value), ITEM_BYTES * (1 + len(value)))
    if kind is list:
        return (4, *[rank(item) for item in value])
    if kind is Set:
        return (6, *sorted([rank(member) for member in value.values()]))
    return (5, *sorted([(rank(value_of(key)), rank(item)) for key, item in value.items()]))


def key_of(value: Value) -> str | Key:
    if type(value) is str:
        return value
    meter = running.get()
    key = Key((_frozen(value, meter),))
    key.value = value
    charge(1)
    return key


def _frozen(value: Value, meter: Meter) -> Hashable:
    """Equal for equal values, as `rank` is. It is far cheaper, and templates often put containers in sets."""
    kind = type(value)
    if kind is not dict and kind is not list and kind is not Set:
        return exact(value) if kind is float else _BOOLEANS[value] if kind is bool else value
    meter.held += ITEM_BYTES * (1 + len(value))
    meter.fuel -= 1 + len(value)
    if meter.fuel < 0:
        meter.refuel()
    if kind is dict:
        fields = []
        for key, item in value.items():
            name = key if type(key) is str else _frozen(key.value, meter)
            fields.append((name, item if type(item) is str else _frozen(item, meter)))
        return frozenset(fields)
    if kind is list:
        return tuple([_frozen(item, meter) for item in value])
    return Set, frozenset([_frozen(member, meter) for member in value.values()])


def value_of(key: str | Key) -> Value:
    return key.value if isinstance(key, Key) else key


def set_of(members: Iterable[Value]) -> Set:
    return Set({member if type(member) is str else key_of(member): member for member in members})


def object_of(keys_and_values: list[Value]) -> dict[str | Key, Value]:
    return dict(zip(map(key_of, keys_and_values[::2]), keys_and_values[1::2], strict=True))


def equal(left: Value, right: Value) -> bool:
    kind = type(left)
    if kind is not type(right):
        return kind in NUMBERS and type(right) in NUMBERS and exact(left) == exact(right)
    if kind is str:
        charge(1 + (len(left) >> CHARACTERS_SHIFT))
    if kind is not list and kind is not dict and kind is not Set:
        return bool(left == right)
    if len(left) != len(right):
        return False
    charge(1 + len(left))
    if kind is list:
        return all(map(equal, left, right))
    return all(key in right and equal(item, right[key]) for key, item in left.items())


def lookup(collection: Value, key: Value) -> Value:
    """`collection[key]`, or UNDEFINED."""
    kind = type(collection)
    if kind is dict or kind is Set:
        return collection.get(key if type(key) is str else key_of(key), UNDEFINED)
    if kind is list:
        if type(key) is float and key.is_integer():
            key = int(key)
        return collection[key] if type(key) is int and 0 <= key < len(collection) else UNDEFINED
    if type(key) is str and isinstance(collection, LazyObject):
        return collection.child(key)
    return UNDEFINED


def dig(value: Value, keys: Iterable[Value]) -> Value:
    for key in keys:
        value = lookup(value, key)
    return value


def members(collection: Value) -> Iterable[Value]:
    """What `collection[_]` gives, in any order."""
    kind = type(collection)
    if kind is list:
        return collection  # type: ignore[no-any-return]
    return collection.values() if kind is dict or kind is Set else ()


def entries(collection: Value) -> Iterable[tuple[Value, Value]]:
    """Each key with its value, in any order. A set's member is its own key."""
    kind = type(collection)
    if kind is list:
        return enumerate(collection)
    if kind is dict:
        return ((key if type(key) is str else key.value, item) for key, item in collection.items())
    if kind is Set:
        return zip(collection.values(), collection.values(), strict=True)
    return collection.children().items() if isinstance(collection, LazyObject) else ()


def sorted_entries(collection: Value) -> Iterable[tuple[Value, Value]]:
    """In OPA's order, which shows in arrays and in text."""
    if type(collection) is list:
        return enumerate(collection)
    found = list(entries(collection))
    charge(len(found))
    return sorted(found, key=lambda entry: rank(entry[0])) if len(found) > 1 else found


def sorted_members(collection: Value) -> list[Value]:
    return collection if type(collection) is list else [item for _, item in sorted_entries(collection)]


def loaded(value: Value) -> Value:
    """The whole of a value that may be lazy."""
    if not isinstance(value, LazyObject):
        return value
    children = value.children()
    charge(1 + len(children), ITEM_BYTES * len(children))
    for key in children:
        value.keep(key)
    return {key: loaded(child) for key, child in children.items()}


def merged(base: Value, over: Value) -> Value:
    """Objects are merged at every depth. Anything else is replaced."""
    if type(base) is not dict or type(over) is not dict:
        return over
    charge(1 + len(base) + len(over), ITEM_BYTES * (len(base) + len(over)))
    return base | {key: merged(base.get(key), item) for key, item in over.items()}
