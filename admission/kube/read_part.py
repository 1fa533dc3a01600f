"""An object, cut down to what a rule reads of it."""

from collections.abc import Collection

from admission.kube.read_paths import ITEM, Pattern, ReadPaths, parts_meet
from admission.values import Json, Path


def read_part(value: Json, paths: ReadPaths) -> Json:
    """The paths start at the value. A map also keeps its `name`, which tells people what it is."""
    return _part(value, paths.values, paths.present)


def holds(value: Json, path: Path) -> bool:
    """For a path of the whole from which this was cut."""
    try:
        for key in path:
            value = value[key]
    except LookupError:
        return False
    return True


def _part(value: Json, whole: Collection[Pattern], present: Collection[Pattern]) -> Json:
    if () in whole or type(value) not in (dict, list):
        return value
    if type(value) is list:
        below = _below(whole, ITEM), _below(present, ITEM)
        return [_part(item, *below) for item in value] if any(below) else []
    fields = ((key, item, (_below(whole, key), _below(present, key))) for key, item in value.items())
    return {key: _part(item, *below) for key, item, below in fields if any(below) or key == "name"}


def _below(patterns: Collection[Pattern], key: str) -> list[Pattern]:
    """Rego finds the field "2" as it finds an item."""
    return [
        one[1:]
        for one in patterns
        if one and (parts_meet(one[0], key) or (one[0] == ITEM and key.isdecimal()))
    ]
