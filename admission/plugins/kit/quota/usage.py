"""An object's usage, under the names that quotas limit."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta

from admission.cluster.door import Door
from admission.kube.quantity import Quantity
from admission.plugins.kit.pods import maps_at
from admission.plugins.kit.resources import ZERO, Amounts, amounts, container_amounts, is_extended, pod_total
from admission.plugins.kit.storage import class_of
from admission.values import JsonObject, dig, dig_list, dig_map

PODS, SERVICES, CLAIMS = "pods", "services", "persistentvolumeclaims"
_DEVICE_CLAIMS = "resourceclaims.resource.k8s.io"
_COUNTED = (PODS, SERVICES, CLAIMS, "configmaps", "secrets", "replicationcontrollers", "resourcequotas")
_COMPUTE = ("cpu", "memory", "ephemeral-storage")
_STORAGE_CLASS = ".storageclass.storage.k8s.io/"
_DEVICE_CLASS = ".deviceclass.resource.k8s.io/devices"
_ALL_DEVICES = 32
"""The most that one claim can be allocated."""
_ONE = Quantity.of(1)


def resource_of(name: str) -> str | None:
    """What uses this name of a quota, as `resource[.group]`."""
    if name.startswith("count/"):
        return name.removeprefix("count/")
    if name in _COUNTED:
        return name
    if name == "requests.storage" or _STORAGE_CLASS in name:
        return CLAIMS
    if name.endswith(_DEVICE_CLASS):
        return _DEVICE_CLAIMS
    if name in ("services.loadbalancers", "services.nodeports"):
        return SERVICES
    requested = name.removeprefix("requests.")
    if (
        name.removeprefix("limits.") in _COMPUTE
        or requested in _COMPUTE
        or requested.startswith("hugepages-")
    ):
        return PODS
    return PODS if requested != name and is_extended(requested) else None


def usage_of(resource: str, obj: JsonObject, door: Door) -> Amounts:
    usage = {f"count/{resource}": _ONE}
    if resource == PODS and _has_ended(obj, door):
        return usage
    if resource in _COUNTED:
        usage[resource] = _ONE
    if measure := _MEASURES.get(resource):
        usage.update(measure(obj))
    return usage


def _has_ended(pod: JsonObject, door: Door) -> bool:
    if dig(pod, "status", "phase") in ("Succeeded", "Failed"):
        return True
    deleted, grace = (
        dig(pod, "metadata", key) for key in ("deletionTimestamp", "deletionGracePeriodSeconds")
    )
    if not deleted or grace is None:
        return False
    return door.now() > datetime.fromisoformat(deleted) + timedelta(seconds=grace)


def _of_pod(pod: JsonObject) -> Iterator[tuple[str, Quantity]]:
    held = _as_held(pod)
    requests, limits = pod_total(held, "requests"), pod_total(held, "limits")
    for name, extra in amounts(dig_map(pod, "spec", "overhead")).items():
        requests[name] = requests.get(name, ZERO) + extra
        if limits.get(name, ZERO) > ZERO:
            limits[name] += extra
    for name, amount in requests.items():
        if name in _COMPUTE or name.startswith("hugepages-"):
            yield name, amount
        elif not is_extended(name):
            continue
        yield f"requests.{name}", amount
    yield from ((f"limits.{name}", limits[name]) for name in _COMPUTE if name in limits)


def _as_held(pod: JsonObject) -> JsonObject:
    """During a resize a container counts with the most that it asks for, has, or was allotted."""
    lists = ("containerStatuses", "initContainerStatuses")
    statuses = {one.get("name"): one for key in lists for _, one in maps_at(pod, "status", key)}
    if not statuses:
        return pod
    conditions = (one for _, one in maps_at(pod, "status", "conditions"))
    infeasible = any(
        (c.get("type"), c.get("reason")) == ("PodResizePending", "Infeasible") for c in conditions
    )

    def held(container: JsonObject) -> JsonObject:
        status = statuses.get(container.get("name"), {})
        if status.get("resources") is None:
            return container
        asked = {} if infeasible else container
        allotted = amounts(dig_map(status, "allocatedResources"))
        requests = _most(
            container_amounts(asked, "requests"), container_amounts(status, "requests"), allotted
        )
        limits = _most(container_amounts(asked, "limits"), container_amounts(status, "limits"))
        return container | {"resources": {"requests": requests, "limits": limits}}

    groups = {
        key: [held(c) for _, c in maps_at(pod, "spec", key)] for key in ("containers", "initContainers")
    }
    return pod | {"spec": dig_map(pod, "spec") | groups}


def _most(*lists: Amounts) -> dict[str, str]:
    return {name: str(max(other.get(name, ZERO) for other in lists)) for one in lists for name in one}


def _of_service(service: JsonObject) -> Iterator[tuple[str, Quantity]]:
    spec = dig_map(service, "spec")
    ports = dig_list(spec, "ports") if spec.get("type") in ("NodePort", "LoadBalancer") else []
    balanced = spec.get("type") == "LoadBalancer"
    if balanced and spec.get("allocateLoadBalancerNodePorts") is False:
        ports = [port for port in ports if dig(port, "nodePort")]
    yield "services.loadbalancers", Quantity.of(int(balanced))
    yield "services.nodeports", Quantity.of(len(ports))


def _of_claim(claim: JsonObject) -> Iterator[tuple[str, Quantity]]:
    lists = dig_map(claim, "spec", "resources", "requests"), dig_map(claim, "status", "allocatedResources")
    size = max(amounts(one).get("storage", ZERO) for one in lists)
    size = Quantity.of(size.value(), size.format)
    yield "requests.storage", size
    if name := class_of(claim):
        yield f"{name}{_STORAGE_CLASS}{CLAIMS}", _ONE
        yield f"{name}{_STORAGE_CLASS}requests.storage", size


def _of_device_claim(claim: JsonObject) -> Iterator[tuple[str, Quantity]]:
    """Of alternatives, each class counts with its largest."""
    total: Counter[str] = Counter()
    for _, request in maps_at(claim, "spec", "devices", "requests"):
        largest: Counter[str] = Counter()
        for choice in dig_list(request, "firstAvailable") or [dig_map(request, "exactly") or request]:
            count = _ALL_DEVICES if choice.get("allocationMode") == "All" else choice.get("count") or 1
            largest |= Counter({choice.get("deviceClassName"): count})
        total += largest
    return ((f"{name}{_DEVICE_CLASS}", Quantity.of(count)) for name, count in total.items())


_MEASURES = {PODS: _of_pod, SERVICES: _of_service, CLAIMS: _of_claim, _DEVICE_CLAIMS: _of_device_claim}
