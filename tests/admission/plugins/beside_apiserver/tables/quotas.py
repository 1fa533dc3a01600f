from admission.values import without
from tests.admission.plugins.beside_apiserver.cases import Case, Table, create, patch
from tests.admission.plugins.examples import manifest
from tests.admission.plugins.world import claim, pod_with, sized, thing
from tests.support.engine import pod


def quota(hard, **spec):
    """With the status that the quota controller would write."""
    made = manifest("v1", "ResourceQuota", {"hard": hard, **spec})
    status = {"status": {"hard": hard, "used": dict.fromkeys(hard, "0")}}
    return [made, patch(made, status, subresource="status")]


def named(obj, name):
    return obj | {"metadata": obj["metadata"] | {"name": name}}


def devices(count):
    request = {"name": "a", "exactly": {"deviceClassName": "gpu", "count": count}}
    return manifest("resource.k8s.io/v1", "ResourceClaim", {"devices": {"requests": [request]}})


def event(name, pod_name="web"):
    about = {"kind": "Pod", "namespace": "shop", "name": pod_name}
    return thing("v1", "Event", name, {"namespace": "shop"}, involvedObject=about)


SMALL = pod_with(containers=[sized({"cpu": "600m"}, {"cpu": "1"})])
INIT = sized({"cpu": "600m"}, name="init")
SIDECAR = INIT | {"restartPolicy": "Always"}
SERVICE = manifest("v1", "Service", {"ports": [{"port": 80}]})
PORTS = manifest(
    "v1", "Service", {"type": "NodePort", "ports": [{"name": "a", "port": 1}, {"name": "b", "port": 2}]}
)
GROWN = {"spec": {"activeDeadlineSeconds": 60}}
MAP = without(manifest("v1", "ConfigMap"), "spec")
CRITICAL = {"scopeName": "PriorityClass", "operator": "In", "values": ["rationed"]}
RATIONED = pod_with(priorityClassName="rationed")
LIMITED = {
    "apiVersion": "apiserver.config.k8s.io/v1",
    "kind": "ResourceQuotaConfiguration",
    "limitedResources": [{"resource": "pods", "matchScopes": [CRITICAL]}],
}
EVENTS = {
    "apiVersion": "eventratelimit.admission.k8s.io/v1alpha1",
    "kind": "Configuration",
    "limits": [{"type": "SourceAndObject", "qps": 1, "burst": 1}],
}

TABLES = [
    Table(
        "ResourceQuota",
        {
            "a count": Case(create(pod("a")), create(pod("b"), 403), given=quota({"pods": "1"})),
            "any kind": Case(create(MAP, 403), given=quota({"count/configmaps": "0"})),
            "cpu": Case(create(pod(), 403), create(SMALL), create(named(SMALL, "b"), 403), given=quota({"cpu": "1"})),
            "node ports": Case(create(PORTS, 403), given=quota({"services.nodeports": "1"})),
            "storage": Case(create(claim("2Gi"), 403), create(claim()), given=quota({"requests.storage": "1Gi"})),
            "into a scope": Case(create(pod()), patch(pod(), GROWN, 403), given=quota({"pods": "0"}, scopes=["Terminating"])),
            "init steps and sidecars": Case(create(pod_with(containers=SMALL["spec"]["containers"], initContainers=[SIDECAR]), 403), create(pod_with(containers=SMALL["spec"]["containers"], initContainers=[INIT])), given=quota({"cpu": "1"})),
            "stated for the whole pod": Case(create(pod_with(resources={"requests": {"cpu": "2"}}), 403), create(pod_with(resources={"requests": {"cpu": "1"}})), given=quota({"cpu": "1"})),
            "an extended resource": Case(create(pod_with(containers=[sized(limits={"a.io/gpu": "2"})]), 403), create(pod()), given=quota({"requests.a.io/gpu": "1"})),
            "best effort": Case(create(pod(), 403), create(SMALL), given=quota({"pods": "0"}, scopes=["BestEffort"])),
            "becoming a load balancer": Case(patch(SERVICE, {"spec": {"type": "LoadBalancer"}}, 403), given=[SERVICE, *quota({"services.loadbalancers": "0"})]),
            "a storage class": Case(create(claim(spec={"storageClassName": "fast"}), 403), create(claim(spec={"storageClassName": "slow"})), given=quota({"fast.storageclass.storage.k8s.io/persistentvolumeclaims": "0"})),
            "devices": Case(create(devices(2), 403), create(devices(1)), given=quota({"gpu.deviceclass.resource.k8s.io/devices": "1"})),
            "a limited class": Case(create(RATIONED, 500, ours=403)),
            "a quota with no limits": Case(create(RATIONED), given=quota({}, scopeSelector={"matchExpressions": [CRITICAL]})),
        },
        config=LIMITED | {"reserve": True},
        upstream_config=LIMITED,
        given=[thing("scheduling.k8s.io/v1", "PriorityClass", "rationed", value=7)],
    ),
    Table(
        "EventRateLimit",
        {"a bucket for each object": Case(create(event("a")), create(event("b", "db")))},
        config=EVENTS,
        upstream_config=EVENTS,
    ),
    Table("NamespaceAutoProvision", {"missing": Case(create(MAP), exists=False)}, alone=True),
]  # fmt: skip
