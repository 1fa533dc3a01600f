"""Marks: annotations that point at where an object or a template holds a value from a Secret.

    redact.gatehouse.dev/6d1c09aa: /spec/containers/#3f/env/#a7/value

Controllers copy annotations along with the template, so a mark stays with its value whatever the release.
Each pointer has an annotation of its own, so that two sets merge as other annotations do.
"""

import zlib
from collections.abc import Iterable, Iterator

from admission.values import Json, Path, dig, dig_map, escape_key, unescape_key

MARK = "redact.gatehouse.dev/"
MAX_MARKS = 64

_ANY = "*"


def marks_of(holder: Json) -> dict[str, str]:
    annotations = dig_map(holder, "metadata", "annotations")
    return {key: text for key, text in annotations.items() if key.startswith(MARK) and type(text) is str}


def marked_paths(holder: Json) -> list[Path]:
    """Anyone can write marks, so past a number that is quick to follow they stand for the whole."""
    pointers = marks_of(holder).values()
    if len(pointers) > MAX_MARKS:
        return [()]
    return [path for pointer in pointers for path in pointed_at(holder, pointer)]


def pointed_at(holder: Json, pointer: str) -> Iterator[Path]:
    if pointer.startswith("/"):
        yield from _follow(holder, tuple(map(unescape_key, pointer.split("/")[1:])), ())


def parts_for(holder: Json, path: Path) -> tuple[str, ...]:
    """Those of the pointer to this path. None is a position, since other webhooks shift a list's items."""
    parts = []
    for key in path:
        if isinstance(key, str):
            holder = dig(holder, key)
        else:
            holder = holder[key] if type(holder) is list and key < len(holder) else None
        parts.append(key if isinstance(key, str) else _item_part(holder))
    return tuple(parts) or (_ANY,)


def marks_for(pointers: Iterable[tuple[str, ...]]) -> dict[str, str]:
    texts = sorted("".join(f"/{escape_key(part)}" for part in parts) for parts in pointers)
    return {f"{MARK}{_checksum(text):08x}": text for text in texts}


def _item_part(item: Json) -> str:
    """One byte of a checksum tells most names apart, and does not give away one that is the secret."""
    name = dig(item, "name")
    return f"#{_checksum(name) & 0xFF:02x}" if type(name) is str else _ANY


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def _follow(value: Json, parts: tuple[str, ...], at: Path) -> Iterator[Path]:
    if not parts:
        yield at
    elif type(value) is list:
        for index, item in enumerate(value):
            if parts[0] in (_ANY, _item_part(item)):
                yield from _follow(item, parts[1:], (*at, index))
    elif type(value) is dict:
        for key in value if parts[0] == _ANY else value.keys() & parts[:1]:
            yield from _follow(value[key], parts[1:], (*at, key))
