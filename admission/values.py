"""Reading, comparing and changing JSON values.

Objects under review are shared between steps and are never changed in place: a change copies the
path that leads to it and shares the rest.
"""

import re
from typing import Any, TypeAlias

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]
Path: TypeAlias = tuple[str | int, ...]

_PLAIN_KEY = re.compile(r"[\w()=<^+*-]+")
_PATH_PART = re.compile(r"\[([0-9]{1,9})\]|\[([^]]*)\]|([^.[]+)")


def dig(value: Json, *keys: str) -> Json:
    """The value below these keys, or None. Mutators see invalid objects, so any shape is tolerated."""
    for key in keys:
        if type(value) is not dict:
            return None
        value = value.get(key)
    return value


def dig_map(value: Json, *keys: str) -> JsonObject:
    found = dig(value, *keys)
    return found if type(found) is dict else {}


def dig_list(value: Json, *keys: str) -> list[Json]:
    found = dig(value, *keys)
    return found if type(found) is list else []


def with_value(root: Json, path: Path, value: Json) -> Json:
    """A copy of `root` with `value` at `path`. Missing or null maps on the way are made."""
    if not path:
        return value
    key, rest = path[0], path[1:]
    if isinstance(key, int):
        items = list(root)
        items[key] = with_value(items[key], rest, value)
        return items
    parent = root or {}
    return {**parent, key: with_value(parent.get(key), rest, value)}


def without(mapping: JsonObject, *keys: str) -> JsonObject:
    return {key: value for key, value in mapping.items() if key not in keys}


def same(left: Json, right: Json) -> bool:
    """JSON equality, in which true is not 1 as it is for Python."""
    return left is right or (bool(left == right) and _same_types(left, right))


def _same_types(left: Json, right: Json) -> bool:
    """For values that Python finds equal."""
    if (shape := type(left)) is not dict and shape is not list:
        return (shape is bool) == (type(right) is bool)
    if type(right) is not shape:
        return False
    for key, value in left.items() if shape is dict else enumerate(left):
        if value is not (other := right[key]) and type(value) is not str and not _same_types(value, other):
            return False
    return True


def escape_key(key: str) -> str:
    """A key as one part of a JSON pointer."""
    return key.replace("~", "~0").replace("/", "~1")


def unescape_key(part: str) -> str:
    return part.replace("~1", "/").replace("~0", "~")


def format_path(path: Path) -> str:
    """`spec.containers[0].image`, with keys that hold dots or slashes in brackets."""
    text = ""
    for part in path:
        if isinstance(part, int) or not _PLAIN_KEY.fullmatch(part):
            text += f"[{part}]"
        else:
            text += f".{part}" if text else part
    return text


def parse_path(text: str) -> Path:
    """The path that `format_path` wrote."""
    return tuple(
        int(index) if index else quoted or plain for index, quoted, plain in _PATH_PART.findall(text)
    )
