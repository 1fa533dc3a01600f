"""`patchesJson6902`: JSON Patch with Kyverno's three leniencies.

`add` makes missing parents, `remove` ignores a missing path, and a negative index counts from the end.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Final

import orjson

from admission.base.errors import EvaluationError, PolicyError, suggest
from admission.base.limits import (
    MAX_DEPTH,
    check_collection_length,
    check_string_length,
    check_turn,
    current_turn,
)
from admission.documents.yaml import load_value
from admission.values import Json, JsonObject, escape_key, same, unescape_key, without

Pointer = tuple[str, ...]

_NEEDS = {"add": "value", "replace": "value", "test": None, "remove": None, "copy": "from", "move": "from"}
_INDEX = re.compile(r"[-+]?[0-9]{1,18}")
_MISSING: Final = object()


@dataclass(frozen=True, slots=True)
class Operation:
    op: str
    path: Pointer
    source: Pointer = ()
    value: Json = None


def parse_operations(text: str) -> list[Operation]:
    """From YAML or JSON whose variables are substituted. Raises PolicyError, with a path inside the patch."""
    entries = load_value(text)
    if entries is None:
        return []
    if not isinstance(entries, list):
        raise PolicyError("a JSON patch is a list of operations", fix="start each with `- op:`")
    return [_operation(entry, index) for index, entry in enumerate(entries)]


def apply_operations(resource: JsonObject, operations: Iterable[Operation]) -> JsonObject:
    """The patched resource, or `resource` itself if nothing changes. Raises EvaluationError."""
    patched = resource
    values = characters = 0
    for operation in operations:
        check_turn()
        try:
            if operation.op == "copy":
                # Copies share memory, so a few could make a resource too large to ever send.
                copied = _get(patched, operation.source)
                check_collection_length(values := values + _size(copied))
                check_string_length(characters := characters + len(orjson.dumps(copied)))
            patched = _apply(patched, operation)
        except LookupError as error:
            raise EvaluationError(f"cannot {operation.op} {_text(operation.path)}: {error.args[0]}") from None
    if type(patched) is not dict:
        raise EvaluationError("the patch replaces the resource with something that is not a map")
    return resource if same(patched, resource) else patched


def _operation(entry: Json, index: int) -> Operation:
    if not isinstance(entry, dict):
        raise PolicyError("an operation is a map", fix="give it `op` and `path`", path=(index,))
    op = str(entry.get("op"))
    if op not in _NEEDS:
        cause = f"there is no operation {op!r}" if "op" in entry else "the operation has no `op`"
        raise PolicyError(cause, fix=suggest(op, _NEEDS), path=(index, "op"))
    for field in ("path", _NEEDS[op]):
        if field and field not in entry:
            raise PolicyError(f"the operation {op} needs `{field}`", path=(index,))
    source = _pointer(entry, "from", index) if _NEEDS[op] == "from" else ()
    return Operation(op, _pointer(entry, "path", index), source, entry.get("value"))


def _pointer(entry: JsonObject, field: str, index: int) -> Pointer:
    text = entry[field]
    if not isinstance(text, str) or text[:1] not in ("", "/"):
        raise PolicyError(
            f"{text!r} is not a JSON pointer", fix="write it like /spec/replicas", path=(index, field)
        )
    parts = text.split("/")[1:]
    if len(parts) > MAX_DEPTH:
        raise PolicyError(f"the pointer is past the limit of {MAX_DEPTH} levels", path=(index, field))
    return tuple(map(unescape_key, parts))


def _text(pointer: Pointer) -> str:
    return "".join(f"/{escape_key(part)}" for part in pointer)


def _apply(root: Json, operation: Operation) -> Json:
    path, value = operation.path, operation.value
    match operation.op:
        case "test":
            found = _child(_get(root, path[:-1]), path[-1]) if path else root
            if not same(None if found is _MISSING else found, value):
                raise LookupError("it holds another value")
            return root
        case "remove":
            return root if _find(root, path) is _MISSING else _edit(root, path, _remove)
        case "replace":
            _get(root, path)
            return _edit(root, path, lambda parent, key: _set(parent, key, value)) if path else value
        case "copy" | "move":
            value = _get(root, operation.source)
            if operation.op == "move":
                root = _edit(root, operation.source, _remove)
            _get(root, path[:-1])
    return _edit(root, path, lambda parent, key: _insert(parent, key, value)) if path else value


def _index(key: str) -> int:
    if not _INDEX.fullmatch(key):
        raise LookupError(f"{key!r} is not a position in a list")
    return int(key)


def _child(parent: Json, key: str) -> Json:
    if type(parent) is list:
        return parent[index] if -len(parent) <= (index := _index(key)) < len(parent) else _MISSING
    return parent.get(key, _MISSING) if type(parent) is dict else _MISSING


def _find(value: Json, pointer: Pointer) -> Json:
    for depth, key in enumerate(pointer, 1):
        if type(value) is list and depth < len(pointer) and not _INDEX.fullmatch(key):
            return _MISSING
        value = _child(value, key)
    return value


def _get(root: Json, pointer: Pointer) -> Json:
    if (value := _find(root, pointer)) is _MISSING:
        raise LookupError(f"{_text(pointer)} does not exist")
    return value


def _edit(parent: Json, pointer: Pointer, change: Callable[[Json, str], Json]) -> Json:
    """A copy in which `change` has remade the pointer's last parent. Missing parents are made."""
    if not pointer:
        raise LookupError("that is the whole resource")
    key, rest = pointer[0], pointer[1:]
    if type(parent) is not dict and type(parent) is not list:
        raise LookupError(f"the parent of {key!r} is neither a map nor a list")
    if not rest:
        return change(parent, key)
    child = _child(parent, key)
    if child is _MISSING and type(parent) is list:
        parent = _padded(parent, 1 if key == "-1" else _index(key) + 1)
    if child is _MISSING or child is None:
        child = [] if rest[0] == "-" else _padded([], int(rest[0])) if _INDEX.fullmatch(rest[0]) else {}
    return _set(parent, key, _edit(child, rest, change))


def _padded(items: list[Json], length: int) -> list[Json]:
    check_collection_length(length)
    if turn := current_turn():
        turn.spend(8 * length)
    return items + [None] * (length - len(items))


def _set(parent: Json, key: str, value: Json) -> Json:
    if type(parent) is dict:
        return {**parent, key: value}
    if _child(parent, key) is _MISSING:
        raise LookupError(f"the list has no position {key}")
    items = list(parent)
    items[int(key)] = value
    return items


def _insert(parent: Json, key: str, value: Json) -> Json:
    if type(parent) is dict:
        return {**parent, key: value}
    index = -1 if key == "-" else _index(key)
    if index < 0:
        index += len(parent) + 1
    if not 0 <= index <= len(parent):
        raise LookupError(f"the list has no position {key}")
    return [*parent[:index], value, *parent[index:]]


def _remove(parent: Json, key: str) -> Json:
    if type(parent) is dict:
        return without(parent, key)
    items = list(parent)
    del items[int(key)]
    return items


def _size(value: Json) -> int:
    items = value.values() if type(value) is dict else value if type(value) is list else ()
    return 1 + sum(map(_size, items))
