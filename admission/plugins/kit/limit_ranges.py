"""A namespace's LimitRanges: their bounds, and the defaults that they give a pod."""

from collections.abc import Iterator
from functools import reduce

from admission.cluster.door import Door
from admission.cluster.queries import ListObjects, Read
from admission.kube.quantity import Quantity
from admission.kube.review import Review
from admission.plugins.kit.paths import annotations, in_declared_containers, writing
from admission.plugins.kit.pods import declared_containers, maps_at
from admission.plugins.kit.resources import Amounts, amounts
from admission.values import JsonObject, dig, dig_map, with_value

ANNOTATION = "kubernetes.io/limit-ranger"
LIMIT_RANGES = Read("v1", "limitranges", verb="list", cached=True)
DEFAULTING = in_declared_containers("name", "resources") | writing(
    in_declared_containers("resources") | annotations(ANNOTATION)
)
"""The paths of `with_defaults`."""


def limit_ranges(review: Review, door: Door) -> list[JsonObject]:
    found = door.ask(ListObjects("v1", "limitranges", review.namespace)) or ()
    return sorted(found, key=lambda one: str(dig(one, "metadata", "name")))


def bounds(ranges: list[JsonObject], kind: str, end: str, resource: str) -> Iterator[tuple[str, Quantity]]:
    """Each `min` or `max` of a resource in the items of one type, after its LimitRange's name."""
    for limit_range in ranges:
        for _, item in maps_at(limit_range, "spec", "limits"):
            if item.get("type") == kind and resource in (given := amounts(dig_map(item, end))):
                yield str(dig(limit_range, "metadata", "name")), given[resource]


def with_defaults(pod: JsonObject, ranges: list[JsonObject]) -> JsonObject:
    """The same object if nothing is missing."""
    return reduce(_filled, ranges, pod)


def _defaults(limit_range: JsonObject) -> tuple[Amounts, Amounts]:
    """Requests and limits. The apiserver has completed a stored LimitRange so, but not one from a file."""
    requests: JsonObject = {}
    limits: JsonObject = {}
    for _, item in maps_at(limit_range, "spec", "limits"):
        if item.get("type") == "Container":
            default = dig_map(item, "max") | dig_map(item, "default")
            limits |= default
            requests |= dig_map(item, "min") | default | dig_map(item, "defaultRequest")
    return amounts(requests), amounts(limits)


def _filled(pod: JsonObject, limit_range: JsonObject) -> JsonObject:
    requests, limits = _defaults(limit_range)
    notes = []
    for path, container in declared_containers(pod):
        noun = "init container" if path[1] == "initContainers" else "container"
        for side, defaults in (("requests", requests), ("limits", limits)):
            # A limit with no request will become its request, so it leaves no gap to fill.
            own = dig_map(container, "resources", side)
            if missing := sorted(
                defaults.keys() - own.keys() - dig_map(container, "resources", "limits").keys()
            ):
                added = {name: str(defaults[name]) for name in missing}
                pod = with_value(pod, (*path, "resources", side), own | added)
                notes.append(f"{', '.join(missing)} {side[:-1]} for {noun} {container.get('name')}")
    if notes:
        note = f"LimitRanger plugin set: {'; '.join(notes)}"
        pod = with_value(pod, ("metadata", "annotations", ANNOTATION), note)
    return pod
