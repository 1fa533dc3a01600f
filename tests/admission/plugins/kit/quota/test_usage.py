"""What each kind of object uses of a quota."""

import pytest

from admission.cluster.door import Door
from admission.cluster.no_cluster import NoCluster
from admission.plugins.kit.quota.usage import resource_of, usage_of
from admission.values import with_value
from tests.admission.plugins.examples import manifest
from tests.admission.plugins.world import claim, pod_with, sized
from tests.support.engine import pod

POD, CLAIMS, DEVICES = {"pods": "1"}, "persistentvolumeclaims", "resourceclaims.resource.k8s.io"
PORTS = [{"port": 80}, {"port": 443, "nodePort": 30443}]
FAST, GPU = "fast.storageclass.storage.k8s.io/", "gpu.deviceclass.resource.k8s.io/devices"
INFEASIBLE = [{"type": "PodResizePending", "reason": "Infeasible"}]


def cpu(request, limit=None):
    return POD | {"cpu": request, "requests.cpu": request} | ({"limits.cpu": limit} if limit else {})


def using(request, limit=None, **fields):
    return sized({"cpu": request}, limit and {"cpu": limit}, **fields)


def resizing(asked, held, allotted, conditions=()):
    status = {
        "name": "app",
        "resources": {"requests": {"cpu": held}},
        "allocatedResources": {"cpu": allotted},
    }
    return pod_with(containers=[using(asked)]) | {
        "status": {"containerStatuses": [status], "conditions": list(conditions)}
    }


def deleted(year):
    return pod(deletionTimestamp=f"{year}-01-01T00:00:00Z", deletionGracePeriodSeconds=30)


def service(**spec):
    return manifest("v1", "Service", {"ports": PORTS, **spec})


def devices(*requests):
    return manifest("resource.k8s.io/v1", "ResourceClaim", {"devices": {"requests": list(requests)}})


def gpus(**fields):
    return {"deviceClassName": "gpu", **fields}


USAGE = {  # name: (resource, object, what it uses beside count/RESOURCE)
    **{name: (name, {}, {name: "1"}) for name in ("configmaps", "secrets", "replicationcontrollers", "resourcequotas")},
    "any other kind": ("deployments.apps", {}, {}),
    **{phase: ("pods", pod_with(containers=[using("1")]) | {"status": {"phase": phase}}, {}) for phase in ("Succeeded", "Failed")},
    "past its grace period": ("pods", deleted(2001), {}),
    "within it": ("pods", deleted(2999), POD),
    "containers and sidecars add up": ("pods", pod_with(containers=[using("1", "2")] * 2, initContainers=[using("1", "2", restartPolicy="Always")]), cpu("3", "6")),
    "pod-level resources": ("pods", pod_with(containers=[using("1", "2")], resources=using("3", "4")["resources"]), cpu("3", "4")),
    "overhead": ("pods", pod_with(containers=[using("1", "2")], overhead={"cpu": "1"}), cpu("2", "3")),
    "overhead makes no limit": ("pods", pod_with(containers=[using("1")], overhead={"cpu": "1"}), cpu("2")),
    **{name: ("pods", pod_with(containers=[sized({name: "1"}, {name: "2"})]), POD | {name: "1", f"requests.{name}": "1", f"limits.{name}": "2"}) for name in ("memory", "ephemeral-storage")},
    "hugepages": ("pods", pod_with(containers=[sized(limits={"hugepages-2Mi": "4Mi"})]), POD | {"hugepages-2Mi": "4Mi", "requests.hugepages-2Mi": "4Mi"}),
    "an extended resource": ("pods", pod_with(containers=[sized(limits={"a.io/gpu": 2})]), POD | {"requests.a.io/gpu": "2"}),
    "a native resource that quotas lack": ("pods", pod_with(containers=[sized({"kubernetes.io/a": 1})]), POD),
    "a container that has not started": ("pods", pod_with(containers=[using("1")]) | {"status": {"containerStatuses": [{"name": "app"}]}}, cpu("1")),
    "a resize asks most": ("pods", resizing("3", "1", "2"), cpu("3")),
    "it holds most": ("pods", resizing("1", "3", "2"), cpu("3")),
    "it was allotted most": ("pods", resizing("1", "2", "3"), cpu("3")),
    "it is infeasible": ("pods", resizing("3", "1", "2", INFEASIBLE), cpu("2")),
    "a cluster IP": ("services", service(), {"services": "1"}),
    "node ports": ("services", service(type="NodePort"), {"services": "1", "services.nodeports": "2"}),
    "a load balancer": ("services", service(type="LoadBalancer"), {"services": "1", "services.nodeports": "2", "services.loadbalancers": "1"}),
    "one that allocates no ports": ("services", service(type="LoadBalancer", allocateLoadBalancerNodePorts=False), {"services": "1", "services.nodeports": "1", "services.loadbalancers": "1"}),
    "a claim with a class": (CLAIMS, claim(spec={"storageClassName": "fast"}), {CLAIMS: "1", "requests.storage": "1Gi", FAST + CLAIMS: "1", f"{FAST}requests.storage": "1Gi"}),
    "one that was allocated more": (CLAIMS, with_value(claim(), ("status", "allocatedResources", "storage"), "2Gi"), {CLAIMS: "1", "requests.storage": "2Gi"}),
    "devices add up": (DEVICES, devices({"exactly": gpus()}, {"exactly": gpus(count=2)}), {GPU: "3"}),
    "all devices": (DEVICES, devices({"exactly": gpus(allocationMode="All")}), {GPU: "32"}),
    "the largest alternative": (DEVICES, devices({"firstAvailable": [gpus(count=4), gpus()]}), {GPU: "4"}),
}  # fmt: skip


@pytest.mark.parametrize("resource, obj, expected", USAGE.values(), ids=list(USAGE))
def test_usage(resource, obj, expected):
    usage = usage_of(resource, obj, Door(NoCluster()))
    assert {name: str(amount) for name, amount in usage.items() if amount.nanos} == expected | {
        f"count/{resource}": "1"
    }
    assert set(map(resource_of, usage)) == {resource}
