"""Which place in the old object a place in the new one is, although the items of a list may have moved."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable

import orjson

from admission.values import Json, Path, dig


class Counterparts:
    def __init__(self, old: Json, new: Json) -> None:
        self._old, self._new = old, new
        self._pairs: dict[Path, dict[int, int]] = {}

    def old_path(self, path: Path) -> Path | None:
        """None for a place in an item that the update added. The path may end in keys that are not set."""
        old, new = self._old, self._new
        found: list[str | int] = []
        for depth, part in enumerate(path):
            if isinstance(part, str):
                old, new = dig(old, part), dig(new, part)
                found.append(part)
                continue
            if type(old) is not list or type(new) is not list:
                return None
            if (above := path[:depth]) not in self._pairs:
                self._pairs[above] = _paired(old, new)
            if (index := self._pairs[above].get(part)) is None:
                return None
            old, new = old[index], new[part]
            found.append(index)
        return tuple(found)


def _paired(old: list[Json], new: list[Json]) -> dict[int, int]:
    """The old index for each new one: by equal value, by name, or as a nameless map that was edited."""
    pairs: dict[int, int] = {}

    def pair_by(identity: Callable[[Json], Hashable]) -> None:
        taken = set(pairs.values())
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for index, item in enumerate(old):
            if index not in taken and (key := identity(item)) is not None:
                waiting[key].append(index)
        for index, item in enumerate(new):
            if index not in pairs and (twins := waiting.get(identity(item))):
                pairs[index] = twins.popleft()

    pair_by(lambda item: orjson.dumps(item, option=orjson.OPT_SORT_KEYS))
    pair_by(lambda item: name if type(name := dig(item, "name")) is str else None)
    pair_by(lambda item: True if type(item) is dict and type(item.get("name")) is not str else None)
    return pairs
