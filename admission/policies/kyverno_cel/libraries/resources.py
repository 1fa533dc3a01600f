"""Kyverno's resource library.

A namespaced policy leaves the namespace out of each call. It may also name one, which the door checks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import quote

import orjson

from admission.base.errors import EvaluationError, LookupFailed
from admission.cluster.access import ACCESS_REVIEWS
from admission.cluster.queries import Access, ApiCall, Discover, Get, ListObjects, Read
from admission.languages.cel import CallSite, Cost, Library, Meter, Opaque, to_json
from admission.languages.kubernetes_cel.activation import Activation
from admission.policies.kyverno_cel.libraries.http import text_map
from admission.values import JsonObject, dig_map

_VERBS = {"resource.Get": "get", "resource.List": "list", "resource.Post": "create"}

library = Library()
"""For policies that have no namespace."""

namespaced_library = Library()
"""The further forms for those that have one."""


@dataclass(frozen=True, slots=True)
class Resource(Opaque):
    api_version: str
    plural: str

    type_name = "schema.GroupVersionResource"


@library.function("resource.ToGVR", str, str, returns=Resource, variables=True, also="resource.toGVR")
def to_resource(activation: Activation, api_version: str, kind: str) -> Resource:
    if not (served := activation.door.ask(Discover(api_version, kind))):
        raise LookupFailed(f"the cluster does not serve the kind {kind} of {api_version}")
    return Resource(api_version, served["resource"])


def get(meter: Meter, activation: Activation, resource: Resource, namespace: str, name: str) -> JsonObject:
    meter.charge(100)
    query = Get(resource.api_version, resource.plural, namespace, name)
    found: JsonObject | None = activation.door.ask(query) if name else None
    if found is None:
        raise EvaluationError(f'{resource.plural} "{name}" not found')
    return found


def list_objects(
    meter: Meter,
    activation: Activation,
    resource: Resource,
    namespace: str,
    labels: dict[Any, Any] | None = None,
) -> JsonObject:
    meter.charge(100)
    selector = ",".join(f"{key}={value}" for key, value in text_map("the labels", labels or {}).items())
    items = activation.door.ask(ListObjects(resource.api_version, resource.plural, namespace, selector))
    return {"apiVersion": resource.api_version, "kind": "List", "metadata": {}, "items": items}


def post(meter: Meter, activation: Activation, resource: Resource, namespace: str, data: Any) -> JsonObject:
    body, door = to_json(data, meter), activation.door
    if resource == Resource(ACCESS_REVIEWS.api_version, ACCESS_REVIEWS.resource):
        return {**body, "status": door.ask(Access.of(dig_map(body, "spec")))}
    root = f"/apis/{resource.api_version}" if "/" in resource.api_version else f"/api/{resource.api_version}"
    within = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
    call = ApiCall(f"{quote(root)}{within}/{quote(resource.plural)}", "POST", orjson.dumps(body).decode())
    reply: JsonObject | None = door.ask(call)
    if reply is None:
        raise LookupFailed(f"the cluster has nothing at {call.path}")
    return reply


def _by_name(
    run: Any, meter: Meter, activation: Activation, api_version: str, plural: str, *rest: Any
) -> Any:
    return run(meter, activation, Resource(api_version, plural), *rest)


def _at_home(run: Any, meter: Meter, activation: Activation, resource: Resource, *rest: Any) -> Any:
    # A namespaced policy only ever sees requests in its own namespace.
    return run(meter, activation, resource, activation.review.namespace, *rest)


def _nowhere(meter: Meter, activation: Activation, resource: Resource, data: Any) -> JsonObject:
    return post(meter, activation, resource, "", data)


def _declare(target: Library, name: str, run: Any, *params: type) -> None:
    """A resource is given as the result of ToGVR, or as its API version and plural."""
    declare = partial(target.function, name, returns=dict, variables=True, cost=Cost.OWN, also=name.lower())
    declare(Resource, *params)(run)
    declare(str, str, *params)(partial(_by_name, run))


for _name, _run, _params in (
    ("resource.Get", get, (str,)),
    ("resource.List", list_objects, ()),
    ("resource.List", list_objects, (dict,)),
    ("resource.Post", post, (dict,)),
):
    _declare(library, _name, _run, str, *_params)
    _declare(namespaced_library, _name, partial(_at_home, _run), *_params)
_declare(library, "resource.Post", _nowhere, dict)


def reads(calls: Sequence[CallSite], own_namespace: str) -> Iterator[Read]:
    by_kind = [call.args for call in calls if call.function == "resource.ToGVR"]
    for call in calls:
        if (verb := _VERBS.get(call.function)) is None:
            continue
        if by_kind and type(call.args[0]) is not str:
            # Which ToGVR feeds which call is not followed, so each counts for all.
            for api_version, kind in by_kind:
                yield Read(_known(api_version), kind=_known(kind), namespace=own_namespace or "*", verb=verb)
            continue
        api_version, plural, namespace = (*map(_known, call.args), "*", "*")[:3]
        yield Read(api_version, plural, namespace=own_namespace or namespace, verb=verb)


def _known(argument: Any) -> str:
    return argument if type(argument) is str and argument else "*"
