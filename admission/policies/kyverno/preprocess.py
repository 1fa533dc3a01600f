"""Settling the anchors of a `patchStrategicMerge` against one resource, which leaves a plain patch."""

from dataclasses import dataclass
from typing import Final

from admission.base.limits import ITEM_BYTES, MAP_BYTES, current_turn
from admission.policies.kyverno.anchors import Anchor, parse_key
from admission.policies.kyverno.patterns import compile_pattern
from admission.policies.kyverno.scalars import compile_scalar
from admission.values import Json, JsonObject

_NOTHING: Final = object()
_CONDITIONS = (Anchor.GLOBAL, Anchor.CONDITIONAL)
_ANCHORS = (*_CONDITIONS, Anchor.ADD_IF_ABSENT)


@dataclass(frozen=True, slots=True)
class ItemPatch:
    """Stands in a list for the patch of the existing item that an anchored entry chose."""

    index: int
    patch: JsonObject


class _Unmet(Exception):
    """A condition failed. That rules out the nearest list item or, outside lists, the whole patch."""


class _GloballyUnmet(Exception):
    """A global condition failed. That rules out the whole patch, unless another item meets it."""


def settle_anchors(patch: JsonObject, resource: JsonObject) -> JsonObject:
    """The part of `patch` that applies to `resource`; empty if a condition rules it all out."""
    try:
        return _settle_map(patch, resource)
    except (_Unmet, _GloballyUnmet):
        return {}


def _settle(patch: Json, current: Json) -> Json:
    """`current` is _NOTHING for an absent field. As in Kyverno, an empty map patches nothing."""
    if type(patch) is dict:
        return _settle_map(patch, current if type(current) is dict else {}) or _NOTHING
    if type(patch) is list and patch:
        return _settle_list(patch, current) or _NOTHING
    return patch


def _settle_map(patch: JsonObject, current: JsonObject) -> JsonObject:
    if turn := current_turn():
        turn.spend(MAP_BYTES + ITEM_BYTES * len(patch))  # an entry is settled anew for each item
    fields = [(*parse_key(key), key, value) for key, value in patch.items()]
    for kind in _CONDITIONS:
        for anchor, name, _, value in fields:
            if anchor is kind and not (name in current and (_adds(value) or _holds(value, current[name]))):
                raise _GloballyUnmet if kind is Anchor.GLOBAL else _Unmet
    settled = {}
    for anchor, name, key, value in fields:
        if anchor not in _ANCHORS:
            name = key
        elif name in current if anchor is Anchor.ADD_IF_ABSENT else not _adds(value):
            continue
        if (result := _settle(value, current.get(name, _NOTHING))) is not _NOTHING:
            settled[name] = result
    return settled


def _adds(condition: Json) -> bool:
    """Below `(emptyDir): {+(sizeLimit): 1Gi}` lies a patch, and the field need only exist."""
    return type(condition) is dict and any(parse_key(key)[0] is Anchor.ADD_IF_ABSENT for key in condition)


def _holds(condition: Json, value: Json) -> bool:
    value = _as_text(value)
    if type(condition) is dict or type(condition) is list or type(value) is list:
        return compile_pattern(_as_text(condition))(value) is None
    return compile_scalar(_as_text(condition))(value)


def _as_text(value: Json) -> Json:
    """A scalar right below an anchor is compared by its spelling, so `(hostPID): true` accepts "true"."""
    if isinstance(value, str | dict | list):
        return value
    return "null" if value is None else str(value).lower()


def _has_anchor(patch: Json, kinds: tuple[Anchor, ...]) -> bool:
    if type(patch) is dict:
        return any(parse_key(key)[0] in kinds or _has_anchor(value, kinds) for key, value in patch.items())
    return type(patch) is list and any(_has_anchor(item, kinds) for item in patch)


def _settle_list(entries: list[Json], current: Json) -> list[Json]:
    if turn := current_turn():
        turn.spend(8 * len(entries))
    plain, chosen = [], []
    for entry in entries:
        if type(entry) is dict and _has_anchor(entry, _ANCHORS):
            chosen += _choose_items(entry, current)
        elif (settled := _settle(entry, _NOTHING)) is not _NOTHING:
            plain.append(settled)
    return plain + chosen


def _choose_items(entry: JsonObject, current: Json) -> list[ItemPatch]:
    """An entry with anchors never adds an item. It patches each named item that meets its conditions."""
    items = [{}] if current is _NOTHING else current if type(current) is list else []
    met, vetoed = [], False
    for index, item in enumerate(items):
        try:
            met.append(ItemPatch(index, _settle_map(entry, item if type(item) is dict else {})))
        except _Unmet:
            continue
        except _GloballyUnmet:
            vetoed = True
    if vetoed and not met:
        raise _GloballyUnmet
    if _has_anchor(entry, (Anchor.GLOBAL,)):
        return []
    return [
        ItemPatch(choice.index, {**choice.patch, "name": item["name"]})
        for choice in met
        if choice.patch and type(item := items[choice.index]) is dict and item.get("name") is not None
    ]
