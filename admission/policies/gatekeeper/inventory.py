"""`data.inventory`: the synced objects as Rego sees them, and which of them a decision must keep.

The tree is built once for each state of the watched lists, and shared by all reviews. An evaluation leaves
a trail through it, and only the objects on that trail are recorded, with the fields that the template reads.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cachetools import TTLCache

from admission.base.wildcard import compile_wildcards
from admission.cluster.door import Door
from admission.cluster.queries import Discover, Read
from admission.cluster.surveys import Manifests, Survey
from admission.kube import kinds
from admission.kube.read_part import read_part
from admission.kube.read_paths import ANY, Pattern, ReadPaths, parts_meet
from admission.kube.review import Review
from admission.languages import rego
from admission.policies.gatekeeper.config import Synced
from admission.policies.gatekeeper.requests import GATOR, point_of
from admission.values import Json, JsonObject, dig

_SECRETS = Synced("v1", "Secret")
_IDENTITY = {("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace")}
_BUILT_IN = {Synced(one.api_version, one.kind): one.resource for one in kinds.SERVED}

Listed = Sequence[tuple[Synced | None, list[JsonObject]]]
"""Lists of objects, each with its kind, or with None if its objects are of any kind."""

_trail: ContextVar[list[tuple["_Level", str]]] = ContextVar("trail")


class _Level(rego.LazyObject):
    __slots__ = ("below", "source")

    def __init__(self) -> None:
        self.below: dict[str, Json] = {}
        self.source: Synced | None = None
        """For a level of objects by name, the list that they are from."""

    def child(self, key: str) -> Json:
        return self.below.get(key, rego.UNDEFINED)

    def children(self) -> Mapping[str, Json]:
        return self.below

    def keep(self, key: str) -> None:
        _trail.get().append((self, key))


class _Tree(_Level):
    __slots__ = ("indexes",)

    def __init__(self) -> None:
        super().__init__()
        self.indexes: dict[Any, Any] = {}


class _Root(rego.LazyObject):
    """Nothing is looked up for a review that the template settles without the inventory."""

    def __init__(self, inventory: "Inventory", review: Review, door: Door) -> None:
        self._arguments = inventory, review, door
        self.tree: _Tree | None = None
        self.kept: dict[Synced | None, list[JsonObject]] = {}

    def _opened(self) -> _Tree:
        if self.tree is None:
            inventory, review, door = self._arguments
            self.tree = inventory.tree(review, door, self.kept)
        return self.tree

    def child(self, key: str) -> Json:
        return self._opened().child(key)

    def children(self) -> Mapping[str, Json]:
        return self._opened().children()

    def keep(self, key: str) -> None:
        self._opened().keep(key)

    def memo(self) -> dict[Any, Any]:
        return self._opened().indexes


@dataclass(frozen=True)
class Inventory:
    """One constraint's view."""

    synced: tuple[Synced, ...]
    excluded: tuple[str, ...]
    reader: str
    fields: ReadPaths
    """What the template reads, from `data` down."""

    @property
    def reads(self) -> frozenset[Read]:
        return frozenset(
            Read(one.api_version, kind=one.kind, verb="list", cached=one != _SECRETS) for one in self.synced
        )

    @cached_property
    def _cutters(self) -> dict[Synced, Callable[[JsonObject], Json]]:
        return {one: _cutter(self.fields, one) for one in self.synced}

    @contextmanager
    def opened(self, review: Review, door: Door) -> Iterator[rego.LazyObject]:
        root, trail = _Root(self, review, door), list[tuple[_Level, str]]()
        token = _trail.set(trail)
        try:
            yield root
        finally:
            _trail.reset(token)
            if root.tree and root.kept:
                _record(root.tree, trail, root.kept)

    def tree(self, review: Review, door: Door, kept: dict[Synced | None, list[JsonObject]]) -> _Tree:
        """`kept` is given the list that is recorded for each kind."""
        manifests = door.ask(Manifests()) if point_of(review) is GATOR else None
        listed: list[tuple[Synced | None, list[JsonObject]]] = []
        for one in () if manifests and manifests["complete"] else self.synced:
            # Gatekeeper waits for a kind that the cluster does not serve, and has none of it meanwhile.
            if resource := _BUILT_IN.get(one) or dig(door.ask(Discover(*one)), "resource"):
                survey = Survey(one.api_version, resource, reader=self.reader, cut=self._cutters[one])
                objects, kept[one] = door.survey(survey)
                listed.append((one, objects))
        if manifests:
            listed.append((None, manifests["objects"]))
        return _shared_tree(listed, self.excluded, self.reader)


def may_read(patterns: Iterable[Pattern], synced: Synced) -> bool:
    """`patterns` start at `data`."""
    return bool(_inside(patterns, synced))


def _inside(patterns: Iterable[Pattern], synced: Synced) -> frozenset[Pattern]:
    """The rest of each pattern that leads to an object of this kind."""
    places = (("inventory", "cluster", *synced, ANY), ("inventory", "namespace", ANY, *synced, ANY))
    return frozenset(
        pattern[len(place) :]
        for pattern in patterns
        for place in places
        if all(map(parts_meet, pattern, place))
    )


def _cutter(fields: ReadPaths, synced: Synced) -> Callable[[JsonObject], Json]:
    paths = ReadPaths(_inside(fields.values, synced) | _IDENTITY, _inside(fields.present, synced))
    return lambda obj: read_part(obj, paths)


def given_namespace(manifests: list[JsonObject], name: str) -> JsonObject | None:
    level: Json = _shared_tree([(None, manifests)])
    for key in ("cluster", "v1", "Namespace", name):
        level = level.below.get(key) if level else None
    found: JsonObject | None = level
    return found


_trees = TTLCache[Hashable, tuple[Listed, _Tree]](maxsize=256, ttl=120)
_trees_lock = threading.Lock()


def _shared_tree(listed: Listed, excluded: tuple[str, ...] = (), reader: str = "") -> _Tree:
    """A cache gives the very same list until something in it changes. Secrets are not held on to.

    A scan has no cache, and gives each reader lists of its own.
    """
    slot = (tuple(kind for kind, _ in listed), excluded, reader)
    with _trees_lock:
        known, tree = _trees.get(slot, ((), None))
    if tree and all(old is new or not (old or new) for (_, old), (_, new) in zip(known, listed, strict=True)):
        return tree
    tree = _build(listed, excluded)
    if _SECRETS not in slot[0]:
        with _trees_lock:
            _trees[slot] = listed, tree
    return tree


def _build(listed: Listed, excluded: tuple[str, ...]) -> _Tree:
    root, is_excluded = _Tree(), compile_wildcards(excluded)
    levels: list[_Level] = [root]
    by_place: dict[tuple[str, str, str], _Level] = {}
    for source, objects in listed:
        for obj in objects:
            metadata = obj.get("metadata") or {}
            name, namespace = str(metadata.get("name") or ""), str(metadata.get("namespace") or "")
            api_version, kind = source or (str(obj.get("apiVersion")), str(obj.get("kind")))
            if excluded and (home := name if kind == "Namespace" else namespace) and is_excluded(home):
                continue
            if (level := by_place.get((namespace, api_version, kind))) is None:
                level = root
                for key in (*(("namespace", namespace) if namespace else ("cluster",)), api_version, kind):
                    if key not in level.below:
                        level.below[key] = _Level()
                        levels.append(level.below[key])
                    level = level.below[key]
                by_place[namespace, api_version, kind], level.source = level, source
            level.below[name] = obj
    for level in levels:
        if len(level.below) > 1:
            level.below = {key: level.below[key] for key in sorted(level.below)}
    return root


def _record(
    tree: _Level, trail: list[tuple[_Level, str]], kept: dict[Synced | None, list[JsonObject]]
) -> None:
    taken: dict[_Level, dict[str, None]] = defaultdict(dict)
    for level, key in trail:
        taken[level][key] = None
    had = {id(obj) for objects in kept.values() for obj in objects}

    def walk(level: _Level, keys: Iterable[str]) -> None:
        for key in keys:
            if type(child := level.below[key]) is _Level:
                # A template may test only whether a level is there, and it takes one object to be there.
                walk(child, taken.get(child) or (next(iter(child.below)),))
            elif level.source in kept and id(child) not in had:
                kept[level.source].append(child)

    walk(tree, taken[tree])
