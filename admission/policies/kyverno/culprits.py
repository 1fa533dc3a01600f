"""Where an object breaks a condition, which by itself gives only true or false.

The culprits are the fewest items that must go for the old object to meet the condition. An update that
still breaks it without them has a violation of its own. Where other items would do as well, as with
"a label and a container", each such explanation counts.
"""

from collections.abc import Callable, Iterator, Set

from admission.kube.old_places import Counterparts
from admission.values import Json, JsonObject, Path

Count = Callable[[JsonObject], int | None]
"""How often an object breaks the condition, or None if the rule does not get that far with it."""

MAX_EXPLANATIONS = 8
_TEXT_MAPS = frozenset({"labels", "annotations", "data", "stringData", "binaryData", "nodeSelector"})


class Culprits:
    """`reads` says whether the rule can notice a path, which spares most of the trials."""

    def __init__(
        self, old: JsonObject, count: Count, reads: Callable[[Path], bool], spared: Set[Path]
    ) -> None:
        self._old, self._count, self._reads, self._spared = old, count, reads, spared
        self.paths: set[Path] = set()
        self.left = count(old) or 0
        """How often the object breaks the condition without its culprits."""
        items = list(self._items(old, ()))
        self._take_out(items)
        self._put_back([path for path in items if path in self.paths])

    def are_all(self, new: JsonObject, count: Count, counterparts: Counterparts) -> bool:
        """Whether the new object breaks the condition nowhere else."""
        gone = {
            path for path in _all_items(new, (), self._reads) if counterparts.old_path(path) in self.paths
        }
        return (count(without_items(new, gone)) or 0) <= self.left

    def _items(self, value: Json, path: Path) -> Iterator[Path]:
        for found, item in _items(value, path, self._reads):
            if not any(spared[: len(found)] == found for spared in self._spared):
                yield found
            elif found not in self._spared:
                yield from self._items(item, found)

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


def explanations(old: JsonObject, count: Count, reads: Callable[[Path], bool]) -> list[Culprits]:
    """They share no item. There is at least one, and the search ends one past MAX_EXPLANATIONS."""
    found = [Culprits(old, count, reads, frozenset())]
    while not found[0].left and len(found) <= MAX_EXPLANATIONS:
        other = Culprits(old, count, reads, {path for culprits in found for path in culprits.paths})
        if other.left or not other.paths:
            break
        found.append(other)
    return found


def is_in_an_item(path: Path) -> bool:
    return any(type(part) is int for part in path) or any(part in _TEXT_MAPS for part in path[:-1])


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


def _all_items(value: Json, path: Path, reads: Callable[[Path], bool]) -> Iterator[Path]:
    for found, item in _items(value, path, reads):
        yield found
        yield from _all_items(item, found, reads)
