"""Where an object breaks a condition, which by itself gives only true or false.

The culprits are the fewest items that must go for the old object to meet the condition. An update that
still breaks it without them has a violation of its own.
"""

from collections.abc import Callable, Iterator, Set

from admission.kube.old_places import Counterparts
from admission.values import Json, JsonObject, Path

Count = Callable[[JsonObject], int | None]
"""How often an object breaks the condition, or None if the rule does not get that far with it."""

_TEXT_MAPS = frozenset({"labels", "annotations", "data", "stringData", "binaryData", "nodeSelector"})


class Culprits:
    """`reads` says whether the rule can notice a path, which spares most of the trials."""

    def __init__(self, old: JsonObject, count: Count, reads: Callable[[Path], bool]) -> None:
        self._old, self._count, self._reads = old, count, reads
        self.paths: set[Path] = set()
        self.needed: set[Path] = set()
        """The items without which the rule cannot judge the object, so that nothing is known of them."""
        self.left = count(old) or 0
        """How often the object breaks the condition without its culprits."""
        items = list(self._items(old, ()))
        self._take_out(items)
        self._put_back([path for path in items if path in self.paths])

    def are_all(self, new: JsonObject, count: Count, counterparts: Counterparts) -> bool:
        """Whether the new object breaks the condition nowhere else."""
        places = {path: counterparts.old_path(path) for path in all_items(new, (), self._reads)}
        if self.left and self.needed:
            # The cause is not known, so any item that is added beside those could be another.
            holders = {path[:-2] for path in self.needed if type(path[-1]) is int}
            if any(old is None and path[:-2] in holders for path, old in places.items()):
                return False
        gone = {path for path, old in places.items() if old in self.paths}
        return (count(without_items(new, gone)) or 0) <= self.left

    def _items(self, value: Json, path: Path) -> Iterator[Path]:
        return (found for found, _ in _items(value, path, self._reads))

    def _trial(self, paths: Set[Path]) -> int | None:
        return self._count(without_items(self._old, paths))

    def _take_out(self, items: list[Path]) -> None:
        """As many as leave the rule able to judge the object, and find no more wrong with it."""
        if not items:
            return
        found = self._trial(self.paths.union(items))
        if found is not None and found <= self.left:
            self.paths.update(items)
            self.left = found
        elif len(items) > 1:
            self._take_out(items[: len(items) // 2])
            self._take_out(items[len(items) // 2 :])
        elif found is None:
            self.needed.update(items)

    def _put_back(self, items: list[Path]) -> None:
        """Those that are not to blame. Of one that is, the items inside it may be all that is."""
        if not items or self._suffice(self.paths.difference(items)):
            return
        if len(items) > 1:
            self._put_back(items[: len(items) // 2])
            self._put_back(items[len(items) // 2 :])
            return
        item: Json = self._old
        for part in items[0]:
            item = item[part]
        inner = list(self._items(item, items[0]))
        if inner and self._suffice(self.paths.difference(items).union(inner)):
            self._put_back(inner)

    def _suffice(self, paths: set[Path]) -> bool:
        """If so, they become the culprits."""
        found = self._trial(paths)
        if found is None or found > self.left:
            return False
        self.paths = paths
        return True


def without_items(root: JsonObject, paths: Set[Path]) -> JsonObject:
    above = {path[:end] for path in paths for end in range(len(path))}

    def pruned(value: Json, path: Path) -> Json:
        if path not in above:
            return value
        if type(value) is dict:
            return {key: pruned(one, (*path, key)) for key, one in value.items() if (*path, key) not in paths}
        return [pruned(one, (*path, n)) for n, one in enumerate(value) if (*path, n) not in paths]

    kept: JsonObject = pruned(root, ())
    return kept


def _items(value: Json, path: Path, reads: Callable[[Path], bool]) -> Iterator[tuple[Path, Json]]:
    """The outermost items of lists, and of maps such as `labels` whose keys are the author's to choose."""
    if type(value) is list:
        yield from (((*path, index), item) for index, item in enumerate(value))
    elif type(value) is dict:
        for key, child in value.items():
            if reads(below := (*path, key)):
                if path[-1:] and path[-1] in _TEXT_MAPS and type(child) is str:
                    yield below, child
                else:
                    yield from _items(child, below, reads)


def all_items(value: Json, path: Path, reads: Callable[[Path], bool]) -> Iterator[Path]:
    for found, item in _items(value, path, reads):
        yield found
        yield from all_items(item, found, reads)
