"""What an update changes of all that a check reads."""

from collections.abc import Iterator
from typing import NamedTuple

from admission.kube.old_places import Counterparts
from admission.kube.quantity import try_quantity
from admission.kube.read_paths import ReadPaths
from admission.values import Json, JsonObject, Path, same, with_value

_BOOKKEEPING = {("metadata", key) for key in ("managedFields", "resourceVersion", "generation")}
_HUGE = 10**18


class Edit(NamedTuple):
    """A value that was replaced, set or unset. An item that came or went has a place on one side only."""

    old_path: Path | None
    new_path: Path | None
    old: Json
    new: Json

    def taken_further(self, obj: JsonObject) -> JsonObject | None:
        """For a number of replicas or an amount of a resource: the object, were it changed to the utmost."""
        path = self.new_path or ()
        is_amount = path[-1:] == ("replicas",) or path[-2:-1] in (("limits",), ("requests",))
        before, after = try_quantity(str(self.old)), try_quantity(str(self.new))
        if not is_amount or before is None or after is None:
            return None
        utmost = _HUGE if before < after else 0
        further: JsonObject = with_value(obj, path, str(utmost) if type(self.new) is str else utmost)
        return further


def is_read(paths: ReadPaths, path: Path) -> bool:
    return path not in _BOOKKEEPING and paths.notices(("object", *path))


def edits(old: JsonObject, new: JsonObject, paths: ReadPaths, counterparts: Counterparts) -> Iterator[Edit]:
    def walk(before: Json, after: Json, was: Path, path: Path) -> Iterator[Edit]:
        if not is_read(paths, path) or same(before, after):
            return
        kinds = {type(before), type(after)} - {type(None)}
        if kinds not in ({dict}, {list}):
            if before is None or after is None or paths.depends_on(("object", *path)):
                yield Edit(was, path, before, after)
            return
        if (
            (before is None or after is None)
            and not (before or after)
            and paths.depends_on(("object", *path))
        ):
            yield Edit(was, path, before, after)  # an empty map, such as `emptyDir: {}`, says something too
        if kinds == {dict}:
            before, after = before or {}, after or {}
            for key in before | after:
                yield from walk(before.get(key), after.get(key), (*was, key), (*path, key))
        elif is_read(paths, (*path, 0)):
            left = dict(enumerate(before or ()))
            for index, item in enumerate(after or ()):
                if (twin := counterparts.old_path((*path, index))) is None:
                    yield Edit(None, (*path, index), None, item)
                else:
                    yield from walk(left.pop(int(twin[-1])), item, twin, (*path, index))
            yield from (Edit((*was, index), None, item, None) for index, item in left.items())

    return walk(old, new, (), ())
