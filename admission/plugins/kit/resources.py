"""What containers and pods request and are limited to."""

from typing import Literal

from admission.base.errors import EvaluationError
from admission.kube.quantity import Quantity, parse_quantity
from admission.plugins.kit.labels import is_qualified_name
from admission.plugins.kit.pods import declared_containers, maps_at
from admission.values import JsonObject, dig_map

Amounts = dict[str, Quantity]
Side = Literal["requests", "limits"]

ZERO = Quantity(0)
_POD_LEVEL = ("cpu", "memory")


def amounts(written: JsonObject) -> Amounts:
    """A resource list as quantities. Manifests also write them as bare numbers."""
    try:
        return {name: parse_quantity(str(value or 0).strip()) for name, value in written.items()}
    except ValueError as error:
        raise EvaluationError(str(error)) from None


def container_amounts(container: JsonObject, side: Side) -> Amounts:
    """A limit with no request counts as an equal request, which the apiserver will make of it."""
    return amounts(dig_map(container, "resources", "limits") | dig_map(container, "resources", side))


def pod_total(pod: JsonObject, side: Side) -> Amounts:
    """The most that the pod needs at any one time, without its overhead."""
    sidecars: Amounts = {}
    peak: Amounts = {}
    for _, container in maps_at(pod, "spec", "initContainers"):
        step = _sum(sidecars, container_amounts(container, side))
        peak = _larger(peak, step)
        if container.get("restartPolicy") == "Always":
            sidecars = step
    running = sidecars
    for _, container in maps_at(pod, "spec", "containers"):
        running = _sum(running, container_amounts(container, side))
    # A pod-level limit stands in for a request only where no container makes one.
    return _pod_level(pod, "limits") | _larger(running, peak) | _pod_level(pod, side)


def is_best_effort(pod: JsonObject) -> bool:
    sides: tuple[Side, ...] = ("requests", "limits")
    lists = [_pod_level(pod, side) for side in sides]
    if not any(lists):
        lists = [container_amounts(one, side) for _, one in declared_containers(pod) for side in sides]
    return not any(one.get(name, ZERO) > ZERO for one in lists for name in _POD_LEVEL)


def is_extended(name: str) -> bool:
    """Whether a resource is a device plugin's or an operator's, such as `nvidia.com/gpu`."""
    return (
        "/" in name
        and "kubernetes.io/" not in name
        and not name.startswith("requests.")
        and is_qualified_name(f"requests.{name}")
    )


def _pod_level(pod: JsonObject, side: Side) -> Amounts:
    written = dig_map(pod, "spec", "resources", side)
    return amounts({name: written[name] for name in _POD_LEVEL if name in written})


def _sum(left: Amounts, right: Amounts) -> Amounts:
    return left | {name: left.get(name, ZERO) + amount for name, amount in right.items()}


def _larger(left: Amounts, right: Amounts) -> Amounts:
    return left | {name: max(left.get(name, amount), amount) for name, amount in right.items()}
