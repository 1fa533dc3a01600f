"""Targets for pods, and the parts of a pod that several plugins ask about."""

from collections.abc import Iterator

from admission.kube.review import Review
from admission.kube.workloads import containers
from admission.targets import Target
from admission.values import Json, JsonObject, Path, dig_list, dig_map, with_value

CREATE = frozenset({"CREATE"})
UPDATE = frozenset({"UPDATE"})

NEW_PODS = Target(group="", resource="pods", operations=CREATE)
POD_WRITES = Target(group="", resource="pods")
EPHEMERAL_CONTAINERS = Target(group="", resource="pods", subresource="ephemeralcontainers", operations=UPDATE)

MIRROR = "kubernetes.io/config.mirror"


def is_mirror(pod: JsonObject) -> bool:
    """Whether this is a kubelet's copy of a static pod."""
    return MIRROR in dig_map(pod, "metadata", "annotations")


def maps_at(root: Json, *keys: str) -> Iterator[tuple[Path, JsonObject]]:
    """The maps in the list below these keys, each with its path."""
    for index, item in enumerate(dig_list(root, *keys)):
        if type(item) is dict:
            yield (*keys, index), item


def declared_containers(pod: JsonObject) -> Iterator[tuple[Path, JsonObject]]:
    """Regular, then init containers. Ephemeral ones have no resources, and come only later."""
    yield from maps_at(pod, "spec", "containers")
    yield from maps_at(pod, "spec", "initContainers")


def added_containers(review: Review) -> list[tuple[Path, JsonObject]]:
    """All of a new pod's containers; on an update, those with a new name."""
    known = {container.get("name") for _, container in containers(review.old_object or {})}
    return [(path, one) for path, one in containers(review.subject) if one.get("name") not in known]


def with_tolerations(pod: JsonObject, added: list[JsonObject]) -> JsonObject:
    changed: JsonObject = with_value(
        pod, ("spec", "tolerations"), [*dig_list(pod, "spec", "tolerations"), *added]
    )
    return changed
