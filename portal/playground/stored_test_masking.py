"""What a stored test holds, as today's settings mask it. It may have been kept when less was masked."""

from typing import NamedTuple

import orjson

from admission.kube.patch import Patch
from admission.kube.read_paths import OBJECTS
from admission.kube.review import Origin
from admission.spool.masking import Masks, masked
from admission.spool.settings import MaskSettings
from admission.values import Json, JsonObject, dig, dig_list
from portal.playground.cases import Case
from portal.playground.models import StoredTest


class Kept(NamedTuple):
    case: Case
    patch: Patch
    """The expected one."""
    paths_only: bool
    """Whether the patch has lost its values, as they came from a case that had more."""


def kept_in(test: StoredTest, settings: MaskSettings) -> Kept:
    """Only what came from the cluster is masked. What an author pasted is as public as the policy."""
    case = Case(orjson.loads(test.request_json), orjson.loads(test.facts_json))
    masks, request, patch = Masks(settings), case.request, orjson.loads(test.patch_json)
    if case.review.origin is Origin.APISERVER:
        kind = case.review.route.kind
        paths = [
            (name, *path) for name in OBJECTS for path in masks.paths_in(request.get(name), kind) if path
        ]
        request = masked(request, paths)
    facts = {key: _masked_fact(fact, masks) for key, fact in case.facts.items()}
    if (request, facts) == (case.request, case.facts):
        return Kept(case, patch, paths_only=False)
    return Kept(Case(request, facts), without_values(patch), paths_only=True)


def without_values(patch: Patch) -> Patch:
    return [{"op": operation["op"], "path": operation["path"]} for operation in patch]


def _masked_fact(fact: JsonObject, masks: Masks) -> JsonObject:
    answer = fact.get("value")
    return {"value": masked(answer, masks.paths_in(answer))} if _is_from_the_cluster(answer) else fact


def _is_from_the_cluster(answer: Json) -> bool:
    objects = answer if type(answer) is list else [answer, *dig_list(answer, "items")]
    return any(dig(one, "metadata", "uid") for one in objects)
