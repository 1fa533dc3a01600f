"""Types, aggregates, arrays, sets and graphs."""

from collections.abc import Iterator
from functools import reduce

from admission.base.limits import ITEM_BYTES
from admission.languages.rego.builtins.registry import (
    ANY,
    ARRAY,
    COLLECTION,
    NUMBER,
    OBJECT,
    SET,
    STRING,
    all_of,
    builtin,
    unguarded,
)
from admission.languages.rego.meter import charge, charge_items
from admission.languages.rego.numbers import Number, whole
from admission.languages.rego.values import (
    TYPE_NAMES,
    UNDEFINED,
    Set,
    Value,
    equal,
    key_of,
    lookup,
    members,
    rank,
    set_of,
    sorted_entries,
    sorted_members,
)

_SIZED = COLLECTION | STRING


def _type_tests(name: str) -> None:
    kinds = frozenset(kind for kind, its_name in TYPE_NAMES.items() if its_name == name)
    unguarded(f"is_{name}", ANY)(lambda value: type(value) in kinds)
    if name not in ("number", "array", "set"):
        unguarded(f"cast_{name}", ANY)(lambda value: value if type(value) in kinds else UNDEFINED)


for _name in set(TYPE_NAMES.values()):
    _type_tests(_name)

unguarded("type_name", ANY)(lambda value: TYPE_NAMES[type(value)])
unguarded("count", _SIZED)(lambda value: len(value) if type(value) in _SIZED else UNDEFINED)
builtin("max", ARRAY | SET)(lambda items: max(members(items), key=rank))
builtin("min", ARRAY | SET)(lambda items: min(members(items), key=rank))
builtin("all", ARRAY | SET)(lambda items: all(item is True for item in members(items)))
builtin("any", ARRAY | SET)(lambda items: any(item is True for item in members(items)))
builtin("trace", STRING)(lambda note: True)


@unguarded("internal.member_2", ANY, ANY)
def is_member(value: Value, collection: Value) -> bool:
    if type(collection) is Set:
        return key_of(value) in collection
    if type(collection) not in COLLECTION:
        return False
    charge(len(collection))
    if type(value) is str and len(value) < 1024:
        return value in members(collection)
    return any(equal(value, member) for member in members(collection))


@unguarded("internal.member_3", ANY, ANY, ANY)
def is_entry(key: Value, value: Value, collection: Value) -> bool:
    return equal(lookup(collection, key), value)


@builtin("sort", ARRAY | SET)
def sort(items: Value) -> list[Value]:
    charge_items(len(items))
    return sorted(members(items), key=rank)


@builtin("cast_array", ARRAY | SET)
def as_array(items: Value) -> list[Value]:
    charge_items(len(items))
    return sorted_members(items)


@builtin("cast_set", ARRAY | SET)
def as_set(items: Value) -> Set:
    charge_items(len(items))
    return set_of(members(items))


@builtin("array.concat", ARRAY, ARRAY)
def concatenate(left: list[Value], right: list[Value]) -> list[Value]:
    charge_items(len(left) + len(right))
    return left + right


@builtin("array.flatten", ARRAY)
def flatten(items: list[Value]) -> list[Value]:
    groups = [item if type(item) is list else [item] for item in items]
    charge_items(sum(map(len, groups)))
    return [item for group in groups for item in group]


@builtin("array.reverse", ARRAY)
def reverse(items: list[Value]) -> list[Value]:
    charge_items(len(items))
    return items[::-1]


@builtin("array.slice", ARRAY, NUMBER, NUMBER)
def part(items: list[Value], start: Number, stop: Number) -> list[Value]:
    found = items[max(0, whole(start)) : max(0, whole(stop))]
    charge_items(len(found))
    return found


@builtin("and", SET, SET)
def common(left: Set, right: Set) -> Set:
    charge_items(min(len(left), len(right)))
    return Set({key: member for key, member in left.items() if key in right})


@builtin("intersection", SET)
def intersection(sets: Set) -> Set:
    return reduce(common, all_of(sets, SET)) if sets else Set()


@builtin("or", SET, SET)
def either(*sets: Set) -> Set:
    charge_items(sum(map(len, sets)))
    return Set({key: member for one in sets for key, member in one.items()})


builtin("union", SET)(lambda sets: either(*all_of(sets, SET)))


@builtin("walk", ANY, is_relation=True)
def walk(root: Value) -> Iterator[list[Value]]:
    waiting: list[list[Value]] = [[[], root]]
    while waiting:
        path, value = found = waiting.pop()
        yield found
        if type(value) in COLLECTION:
            charge(len(value) * (1 + len(path) // 8), len(value) * (2 * ITEM_BYTES + 8 * len(path)))
            waiting += reversed([[[*path, key], item] for key, item in sorted_entries(value)])


@builtin("graph.reachable", OBJECT, ARRAY | SET)
def reachable(graph: Value, starts: Value) -> Set:
    found, waiting = Set(), list(members(starts))
    while waiting:
        node = waiting.pop()
        if (key := key_of(node)) in graph and key not in found:
            found[key] = node
            neighbours = _neighbours(graph, node)
            charge_items(len(neighbours))
            waiting += neighbours
    return found


@builtin("graph.reachable_paths", OBJECT, ARRAY | SET)
def reachable_paths(graph: Value, starts: Value) -> Set:
    """Each path ends before a node that the graph lacks, or that it has passed already."""
    paths, waiting = [], [[start] for start in members(starts) if key_of(start) in graph]
    while waiting:
        path = waiting.pop()
        neighbours, passed = _neighbours(graph, path[-1]), set_of(path)
        charge_items(len(path) * (1 + len(neighbours)))
        onward = [node for node in neighbours if key_of(node) in graph and key_of(node) not in passed]
        if not neighbours or len(onward) < len(neighbours):
            paths.append(path)
        waiting += ([*path, node] for node in onward)
    return set_of(paths)


def _neighbours(graph: Value, node: Value) -> list[Value]:
    edges = lookup(graph, node)
    return list(members(edges)) if type(edges) in ARRAY | SET else []
