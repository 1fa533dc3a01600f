"""Functions of objects, and of paths into them."""

from collections.abc import Callable
from functools import reduce
from typing import Any

from admission.languages.rego.builtins.registry import (
    ANY,
    ARRAY,
    COLLECTION,
    OBJECT,
    SET,
    STRING,
    all_of,
    builtin,
    require,
    unguarded,
)
from admission.languages.rego.meter import charge, charge_items, charge_text
from admission.languages.rego.values import (
    UNDEFINED,
    Set,
    Value,
    dig,
    entries,
    equal,
    key_of,
    lookup,
    members,
    merged,
    set_of,
    value_of,
)
from admission.values import unescape_key

Object = dict[Any, Value]


@unguarded("object.get", OBJECT, ANY, ANY)
def get(source: Value, key: Value, default: Value) -> Value:
    if type(source) is not dict:
        return UNDEFINED
    if type(key) is str:
        return source.get(key, default)
    if type(key) is list:
        charge(len(key))
    found = dig(source, key) if type(key) is list else lookup(source, key)
    return default if found is UNDEFINED else found


@builtin("object.keys", OBJECT)
def keys(source: Object) -> Set:
    charge_items(len(source))
    return Set({key: value_of(key) for key in source})


def _chosen(source: Object, names: Value, is_wanted: bool) -> Object:
    charge_items(len(source))
    named = set_of(names) if type(names) is list else names
    return {key: value for key, value in source.items() if (key in named) is is_wanted}


builtin("object.filter", OBJECT, COLLECTION)(lambda source, names: _chosen(source, names, True))
builtin("object.remove", OBJECT, COLLECTION)(lambda source, names: _chosen(source, names, False))
builtin("object.union", OBJECT, OBJECT)(merged)
builtin("object.union_n", ARRAY)(lambda objects: reduce(merged, all_of(objects, OBJECT), {}))


@builtin("object.subset", COLLECTION, COLLECTION)
def has_subset(whole: Value, part: Value) -> bool:
    require(type(whole) is type(part) or (type(whole), type(part)) == (list, Set))
    return _holds(set_of(whole) if type(whole) is not type(part) else whole, part)


def _holds(whole: Value, part: Value) -> bool:
    if type(whole) is not type(part) or type(part) not in COLLECTION:
        return equal(whole, part)
    charge(1 + len(part))
    if type(part) is list:
        starts = range(len(whole) - len(part) + 1)
        return any(equal(whole[start : start + len(part)], part) for start in starts)
    return all(key in whole and _holds(whole[key], value) for key, value in part.items())


def _parts(path: Value) -> list[Value]:
    """A path is an array of keys, or a JSON pointer whose first slash may be left out."""
    require(type(path) in STRING | ARRAY)
    if type(path) is list:
        charge_items(len(path))
        return path
    charge_text(len(path))
    charge_items(path.count("/"))
    return [unescape_key(part) for part in path.removeprefix("/").split("/")] if path else []


def _path_tree(paths: Value) -> Object:
    """Paths as nested objects, with None where one ends."""
    root: Object = {}
    for path in members(paths):
        parts, node = [key_of(part) for part in _parts(path)], root
        for key in parts[:-1]:
            if (node := node.setdefault(key, {})) is None:
                break
        else:
            node.update(dict.fromkeys(parts[-1:]))
    return root


def _pruned(value: Value, paths: Object, keeps_named: bool) -> Value:
    if type(value) not in COLLECTION:
        return value
    charge_items(len(value))
    kept = []
    for key, item in entries(value):
        below = paths.get(str(key) if type(value) is list else key_of(key), UNDEFINED)
        if type(below) is dict:
            kept.append((key, _pruned(item, below, keeps_named)))
        elif (below is None) is keeps_named:
            kept.append((key, item))
    if type(value) is dict:
        return {key_of(key): item for key, item in kept}
    return [item for _, item in kept] if type(value) is list else set_of(item for _, item in kept)


builtin("json.filter", OBJECT, ARRAY | SET)(lambda source, paths: _pruned(source, _path_tree(paths), True))
builtin("json.remove", OBJECT, ARRAY | SET)(lambda source, paths: _pruned(source, _path_tree(paths), False))


@builtin("json.patch", ANY, ARRAY)
def patch(document: Value, operations: list[Value]) -> Value:
    """RFC 6902, on values that may hold sets and keys that are no strings."""
    for operation in all_of(operations, OBJECT):
        name, path, value = operation.get("op"), _parts(operation.get("path")), lookup(operation, "value")
        require(type(name) is str and name in ("add", "remove", "replace", "move", "copy", "test"))
        if name in ("move", "copy"):
            origin = _parts(operation.get("from"))
            value = reduce(_existing, origin, document)
            document = _edited(document, origin, _remove) if name == "move" else document
        require(name == "remove" or value is not UNDEFINED)
        if name == "test":
            require(equal(reduce(_existing, path, document), value))
            continue
        if name in ("remove", "replace"):
            document = _edited(document, path, _remove)
        if name != "remove":
            document = _edited(document, path, _insert, value)
    return document


def _key_in(parent: Value, part: Value) -> Value:
    if type(parent) is not list or type(part) is not str:
        return part
    require(part == "-" or str(int(part)) == part)
    return len(parent) if part == "-" else int(part)


def _existing(parent: Value, part: Value) -> Value:
    found = lookup(parent, _key_in(parent, part))
    require(found is not UNDEFINED)
    return found


def _edited(
    root: Value, path: list[Value], edit: Callable[[Value, Value, Value], None], value: Value = UNDEFINED
) -> Value:
    """A copy in which `edit` has changed the parent of the path's end."""
    if not path:
        return value
    require(type(root) in COLLECTION)
    charge_items(len(root))
    copy, key = type(root)(root), _key_in(root, path[0])
    if len(path) == 1:
        edit(copy, key, value)
    else:
        child = _edited(_existing(root, key), path[1:], edit, value)
        _remove(copy, key, child)
        _insert(copy, child if type(root) is Set else key, child)
    return copy


def _remove(parent: Value, key: Value, _: Value) -> None:
    _existing(parent, key)
    del parent[int(key) if type(parent) is list else key_of(key)]


def _insert(parent: Value, key: Value, value: Value) -> None:
    if type(parent) is list:
        require(type(key) is int and 0 <= key <= len(parent))
        parent.insert(key, value)
    else:
        require(type(parent) is dict or equal(key, value))
        parent[key_of(key)] = value
