"""Follow masked values through a decision's rules, by what each reads and writes.

A value can be decoded or reshaped, so nothing here searches for one. Places are patterns as in
`read_paths.py`, since a mutator can shift the items of a list.
"""

from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from admission.engine.marks import MARK
from admission.kube.patch import Patch
from admission.kube.read_paths import ANY, ITEM, Pattern, ReadPaths
from admission.spool.masking import MASK, masked, outermost
from admission.values import Json, Path, escape_key, unescape_key

MAX_PLACES = 64

_LONGEST_CACHED = 512
_can_reveal = lru_cache(maxsize=8192)(ReadPaths.can_reveal)
_STRUCTURE = frozenset(
    {
        *("metadata", "annotations", "labels", "spec", "status", "data", "stringData", "binaryData"),
        *("template", "jobTemplate", "containers", "initContainers", "ephemeralContainers", "volumes"),
        *("name", "image", "env", "value", "command", "args", "volumeMounts", "resources"),
    }
)
"""Keys that tell nothing, for a plugin or a webhook that does not say what it writes."""


class Written(NamedTuple):
    """Where a mutator has put a value."""

    path: Path
    is_plain: tuple[bool, ...]
    """For each key, whether it is the policy's or the request's own. Any other may be a secret itself."""

    def plain_part(self, start: int = 0) -> Path:
        flags = (*self.is_plain, False)
        return self.path[start : flags.index(False, start)]


def as_places(paths: Iterable[Path]) -> frozenset[Pattern]:
    """Where there are many, their parents stand in, so that a large object costs each rule no more."""
    places = {tuple(key if isinstance(key, str) else ITEM for key in path) for path in paths}
    return frozenset(shortened(places, MAX_PLACES))


def shortened(places: set[Pattern], most: int, least_parts: int = 0) -> set[Pattern]:
    while len(places) > most and (longest := max(map(len, places))) > least_parts:
        places = {place[: longest - 1] for place in places}
    return places


def can_reveal(reads: ReadPaths, places: Iterable[Pattern]) -> bool:
    return any(
        _can_reveal(reads, place) if sum(map(len, place)) < _LONGEST_CACHED else reads.can_reveal(place)
        for place in places
    )


def writes_of(patch: Patch, before: Json, reads: ReadPaths, hidden: Collection[Pattern]) -> list[Written]:
    """Each single value that a derived patch sets."""
    return [
        _written(path, before, reads, hidden)
        for operation in patch
        if "value" in operation
        for path in _leaves(operation["value"], _path_of(operation["path"], before))
    ]


def without_values(patch: Patch, before: Json, reads: ReadPaths, hidden: Collection[Pattern]) -> Patch:
    """Of a derived patch, what the policy spells out: no value, and no key that it has computed."""
    shown = []
    for operation in patch:
        path, is_plain = _written(_path_of(operation["path"], before), before, reads, hidden)
        keys = (escape_key(str(key)) if plain else MASK for key, plain in zip(path, is_plain, strict=True))
        shown.append({"op": operation["op"], "path": "/".join(("", *keys))})
    return shown


def with_values_masked(patch: Patch, after: Json, paths: list[Path]) -> Patch | None:
    """A derived patch, less what it puts at these paths of its result. None if that is nothing."""
    whole, shown = masked(after, outermost(paths)), []
    for operation in patch:
        if "value" in operation:
            path, value = _path_of(operation["path"], after), whole
            for depth, key in enumerate(path):
                if value is MASK:
                    # The keys inside a masked value are masked with it.
                    pointer = "".join(f"/{escape_key(str(key))}" for key in (*path[:depth], MASK))
                    operation = operation | {"path": pointer}
                    break
                value = value[key]
            operation = operation | {"value": value}
        shown.append(operation)
    return None if shown == patch else shown


def paths_at(value: Json, place: Pattern, at: Path = ()) -> Iterator[Path]:
    if not place:
        yield at
    elif type(value) is list and place[0] == ITEM:
        for index, item in enumerate(value):
            yield from paths_at(item, place[1:], (*at, index))
    elif type(value) is dict and place[0] in value:
        yield from paths_at(value[place[0]], place[1:], (*at, place[0]))


def _written(path: Path, before: Json, reads: ReadPaths, hidden: Collection[Pattern]) -> Written:
    words, flags = _words_of(reads), []
    place: Pattern = ("object",)
    is_visible = () not in hidden
    for key in path:
        is_visible = is_visible and place not in hidden
        if isinstance(key, int):
            flags.append(True)
            before = before[key] if type(before) is list and key < len(before) else None
        else:
            was_there = type(before) is dict and key in before
            flags.append((was_there and is_visible) or key in words or key.startswith(MARK))
            before = before[key] if was_there else None
        place += (key if isinstance(key, str) else ITEM,)
    return Written(path, tuple(flags))


@lru_cache(maxsize=1024)
def _words_of(reads: ReadPaths) -> frozenset[str]:
    patterns = (*reads.values, *reads.present, *reads.written)
    return _STRUCTURE.union(part for pattern in patterns for part in pattern if not part.endswith(ANY))


def _path_of(pointer: str, obj: Json) -> Path:
    """The parent of a derived operation is there both before and after, and tells a position from a key."""
    path: list[str | int] = []
    for part in pointer.split("/")[1:]:
        if type(obj) is list:
            path.append(index := int(part))
            obj = obj[index] if index < len(obj) else None
        else:
            path.append(key := unescape_key(part))
            obj = obj.get(key) if type(obj) is dict else None
    return tuple(path)


def _leaves(value: Json, at: Path) -> Iterator[Path]:
    if type(value) is dict and value:
        for key, item in value.items():
            yield from _leaves(item, (*at, key))
    elif type(value) is list and value:
        for index, item in enumerate(value):
            yield from _leaves(item, (*at, index))
    else:
        yield at
