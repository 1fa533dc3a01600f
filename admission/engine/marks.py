"""Marks: annotations that point at where an object or a template holds a copy of a masked value.

    redact.gatehouse.dev/6d1c09aa: /spec/containers/#3f/env/#a7/value

Controllers copy annotations along with the template, so a mark stays with its value whatever the release.
Each pointer has an annotation of its own, so that two sets merge as other annotations do.
"""

import zlib
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from pydantic import BaseModel

from admission.kube.read_paths import OBJECTS, Pattern, parts_meet
from admission.kube.review import OPERATIONS, Review, Route
from admission.targets import Target
from admission.values import (
    Json,
    JsonObject,
    Path,
    dig,
    dig_map,
    escape_key,
    unescape_key,
    with_value,
    without,
)

MARK = "redact.gatehouse.dev/"
LABELS_MARK = f"{MARK}labels"
"""A label that stands for all labels. A Service's endpoints get its labels, and none of its annotations."""
MAX_MARKS = 64
MAX_HOLDERS = 32

_MAX_PARTS = 16
_MAX_STEPS = 5000
_ANY = "*"
_WHOLE = "/*"
_TEMPLATES = ("template", "jobTemplate", "podTemplate", "volumeClaimTemplates")


class UnmarkedCopy(BaseModel, frozen=True):
    """Where a mutator may have put a Secret's value before there were marks. It stands in for them."""

    group: str
    resource: str
    kind: str
    namespaces: tuple[str, ...]
    paths: tuple[Pattern, ...]

    def covers(self, route: Route) -> bool:
        target = Target(self.group, "*", self.resource, self.kind, "*", OPERATIONS, "*", self.namespaces)
        return target.accepts(route)

    def paths_in(self, obj: Json) -> list[Path]:
        """What was written into a template is found in each object that is made from it, too."""
        patterns = {
            path[start:]
            for path in self.paths
            for start in range(len(path) + 1)
            if not start or path[start - 1] in _TEMPLATES
        }
        return [
            found for at, holder in holders(obj) for path in patterns for found in _matching(holder, path, at)
        ]


def _matching(value: Json, pattern: Pattern, at: Path) -> Iterator[Path]:
    if not pattern:
        yield at
    elif type(value) in (dict, list):
        for key in value if type(value) is dict else range(len(value)):
            if parts_meet(pattern[0], key):
                yield from _matching(value[key], pattern[1:], (*at, key))


def marks_of(holder: Json) -> dict[str, str]:
    if type(annotations := dig(holder, "metadata", "annotations")) is not dict:
        return {}
    return {key: text for key, text in annotations.items() if key.startswith(MARK) and type(text) is str}


def is_made_here(key: str, text: Json) -> bool:
    """As against a mark that someone has written by hand, under a key of their choice."""
    return key.startswith(MARK) and type(text) is str and key in _marks_at([text])


def without_marks(review: Review) -> Review:
    """What validators are given. No client has sent the marks, so none may be refused for them."""
    if not (has_marks(review.object) or has_marks(review.old_object)):
        return review
    return review.replace(**{name: _unmarked(obj) for name in OBJECTS if (obj := review.request.get(name))})


def _unmarked(obj: JsonObject) -> JsonObject:
    for at, holder in holders(obj):
        annotations = dig_map(holder, "metadata", "annotations")
        kept = {key: text for key, text in annotations.items() if not is_made_here(key, text)}
        if len(kept) < len(annotations):
            metadata = without(holder["metadata"], "annotations") | ({"annotations": kept} if kept else {})
            obj = with_value(obj, (*at, "metadata"), metadata)
    if has_labels_mark(obj):
        obj = with_value(obj, ("metadata", "labels"), without(obj["metadata"]["labels"], LABELS_MARK))
    return obj


def has_labels_mark(obj: Json) -> bool:
    return bool(dig(obj, "metadata", "labels", LABELS_MARK) == "")


def has_marks(obj: Json) -> bool:
    """The object bears one for each that a template in it bears, unless a client has dropped them."""
    return bool(obj and (marks_of(obj) or marks_of(dig(obj, "spec", "template")) or has_labels_mark(obj)))


def holders(obj: Json) -> Iterator[tuple[Path, JsonObject]]:
    """The object itself and its templates, in a kind of any group."""
    return islice(_holders_in(obj, ()), MAX_HOLDERS)


def _holders_in(value: Json, at: Path) -> Iterator[tuple[Path, JsonObject]]:
    if type(value) is dict:
        key = next((key for key in reversed(at) if isinstance(key, str)), None)
        if not at or (key in _TEMPLATES and type(value.get("spec") or value.get("metadata")) is dict):
            yield at, value
        for key, item in value.items():
            if key not in ("metadata", "status"):
                yield from _holders_in(item, (*at, key))
    elif type(value) is list:
        for index, item in enumerate(value):
            yield from _holders_in(item, (*at, index))


def marked_paths(holder: Json, pointers: Collection[str] | None = None) -> list[Path]:
    """Anyone can write marks, so those that would be slow to follow stand for the whole: the empty path."""
    if pointers is None:
        is_of_a_service = has_labels_mark(holder) and holder.get("kind") != "Service"
        pointers = [*marks_of(holder).values(), *["/metadata/labels"] * is_of_a_service]
    if len(pointers) > MAX_MARKS or _WHOLE in pointers:
        return [()]
    found, steps = [], 0
    for pointer in (pointer for pointer in pointers if pointer.startswith("/")):
        reached: list[tuple[Path, Json]] = [((), holder)]
        for part in map(unescape_key, pointer.split("/")[1 : _MAX_PARTS + 1]):
            steps += sum(len(value) if type(value) is list else 1 for _, value in reached)
            if steps > _MAX_STEPS:
                return [()]
            reached = [((*at, key), value[key]) for at, value in reached for key in _keys(value, part)]
        found += [at for at, _ in reached]
    return found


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
    return _marks_at(sorted("".join(f"/{escape_key(part)}" for part in parts) for parts in pointers))


def _marks_at(texts: list[str]) -> dict[str, str]:
    return {f"{MARK}{_checksum(text):08x}": text for text in texts}


def _item_part(item: Json) -> str:
    """One byte of a checksum tells most names apart, and does not give away one that is the secret."""
    name = dig(item, "name")
    return f"#{_checksum(name) & 0xFF:02x}" if type(name) is str else _ANY


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def _keys(value: Json, part: str) -> list[str] | list[int]:
    if type(value) is list:
        return [index for index, item in enumerate(value) if part in (_ANY, _item_part(item))]
    return [part] if type(value) is dict and part in value else []
