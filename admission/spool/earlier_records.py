"""Mask, as it is read, a record that was stored when only Secrets were masked."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from operator import getitem
from typing import cast

import orjson
from jsonpatch import JsonPatchException, JsonPointerException

from admission.engine.marks import UnmarkedCopy
from admission.kube.patch import apply_patch
from admission.kube.read_paths import OBJECTS
from admission.kube.review import Phase, Review
from admission.rule import Rule
from admission.spool.exposure import as_places, can_reveal
from admission.spool.masking import MASK, Masks, masked, outermost
from admission.spool.record import Record, RecordedResult
from admission.spool.redaction import masked_fact, unmarked_paths
from admission.values import Json, JsonObject, Path, dig

_KEPT_OF_A_RESULT = ("step", "policy", "chain", "rule", "mode", "status", "microseconds", "lifted_by")
_PLAIN_LOOKUPS = (["Now"], ["Roles"], ["Get", "v1", "namespaces"])


def masked_record(
    record: Record,
    masks: Masks,
    rule_of: Callable[[RecordedResult], Rule | None] = lambda _: None,
    copies: Sequence[UnmarkedCopy] = (),
) -> Record:
    """The record itself if it has nothing to mask. A result keeps its message only if its rule is known."""
    if not (request := record["request"]):
        return record
    kind = str(dig(request, "kind", "kind"))
    found = [(name, *path) for name in OBJECTS for path in _in_clear(request.get(name), kind, masks)]
    if copies:
        found = outermost([*found, *_copied(request, copies)])
    answers = {key: paths for key, fact in record["facts"].items() if (paths := _in_fact(key, fact, masks))}
    if not (found or answers or _patches_one_in(record, kind, masks)):
        return record
    places = as_places(found)

    def shown(result: RecordedResult) -> RecordedResult:
        rule = rule_of(result) if result.keys() - set(_KEPT_OF_A_RESULT) else None
        is_plain = (
            rule and not can_reveal(rule.paths, places) and not (answers and (rule.reads or rule.hosts))
        )
        if is_plain and "patch" not in result:
            return result
        kept = cast(RecordedResult, {key: value for key, value in result.items() if key in _KEPT_OF_A_RESULT})
        if "message" in result:
            kept["message"] = (rule and "violations" in result and rule.message) or MASK
        if "patch" in result:
            kept["patch"] = _paths_only(result["patch"])
        return result if kept == result else kept | {"redacted": True}

    facts = {
        key: masked_fact(fact["value"], answers[key]) if key in answers else fact
        for key, fact in record["facts"].items()
        if key in answers or any(orjson.loads(key)[: len(start)] == start for start in _PLAIN_LOOKUPS)
    }
    return {
        **record,
        "request": masked(request, found),
        "redacted": list(map(list, outermost([*map(tuple, record["redacted"]), *found]))),
        "results": list(map(shown, record["results"])),
        "patch": _paths_only(record["patch"]),
        "patch_redacted": bool(record["patch"]),
        "facts": facts,
    }


def _in_clear(obj: Json, kind: str, masks: Masks) -> list[Path]:
    """An object that is masked whole must stay a map, so the empty path is left out."""
    return [path for path in masks.paths_in(obj, kind) if path and reduce(getitem, path, obj) != MASK]


def _copied(request: JsonObject, copies: Sequence[UnmarkedCopy]) -> Iterator[Path]:
    """A controller has handed these on, to objects that the mutator itself did not cover."""
    route = Review(request, Phase.VALIDATE).route
    for name in OBJECTS:
        for path in unmarked_paths(copies, route, obj := request.get(name)):
            # An object that is masked whole must stay a map.
            yield from [(name, *path)] if path else ((name, key) for key in obj or ())


def _in_fact(key: str, fact: JsonObject, masks: Masks) -> list[Path]:
    return _in_clear(fact.get("value"), "ConfigMap" if '"configmaps"' in key else "", masks)


def _patches_one_in(record: Record, kind: str, masks: Masks) -> bool:
    obj = dig(record["request"], "object")
    for patch in (record["patch"], *(result.get("patch") for result in record["results"])):
        if patch and obj and all("value" in one or one["op"] == "remove" for one in patch):
            after: Json
            try:
                after = apply_patch(obj, patch)
            except (JsonPatchException, JsonPointerException):
                after = patch  # it builds on an earlier one
            if _in_clear(after, kind, masks):
                return True
    return False


def _paths_only(patch: list[JsonObject]) -> list[JsonObject]:
    return [{"op": operation["op"], "path": operation["path"]} for operation in patch]
