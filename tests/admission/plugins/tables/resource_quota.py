from admission.values import with_value
from tests.admission.plugins.examples import Example, manifest
from tests.admission.plugins.world import APP, World, claim, pod_with, sized, thing, updating
from tests.support.engine import pod

OVER = [""]
ONE_CPU = pod_with(containers=[sized({"cpu": "1"}, {"cpu": "2"})])
TIMED = pod_with(activeDeadlineSeconds=60)
HIGH = pod_with(priorityClassName="high")
PORTS = [{"port": 80}, {"port": 443, "nodePort": 30443}]


def quota(hard, used=None, name="q", **spec):
    status = {"hard": hard, "used": dict.fromkeys(hard, "0") if used is None else used}
    metadata = {"namespace": "shop", "resourceVersion": "1"}
    return thing("v1", "ResourceQuota", name, metadata, spec={"hard": hard, **spec}, status=status)


def term(scope, operator="In", *values):
    return {"scopeName": scope, "operator": operator, "values": list(values)}


def scoped(*terms):
    return quota({"pods": "0"}, scopeSelector={"matchExpressions": list(terms)})


def under(obj, *quotas, refused=(), config=None, **request):
    return Example(obj, config, list(refused), request=request, cluster=World(*quotas))


def service(**spec):
    return manifest("v1", "Service", {"ports": PORTS, **spec})


def affine(**fields):
    preferred = [{"weight": 1, "podAffinityTerm": {"topologyKey": "zone", **fields}}]
    return pod_with(
        affinity={"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
    )


def limited(**match):
    return {"limitedResources": [{"resource": "pods", **match}]}


def resized(cpu, held):
    status = {"containerStatuses": [{"name": "app", "resources": {"requests": {"cpu": held}}}]}
    return pod_with(containers=[sized({"cpu": cpu})]) | {"status": status}


GROWN = claim() | {"status": {"allocatedResources": {"storage": "9Gi"}}}
FREE = [
    ("events.k8s.io/v1", "Event", "events.events.k8s.io"),
    ("v1", "Binding", "bindings"),
    ("authorization.k8s.io/v1", "LocalSubjectAccessReview", "localsubjectaccessreviews.authorization.k8s.io"),
]

EXAMPLES = {
    "no quota": under(pod()),
    "room for one": under(pod(), quota({"pods": "2"}, {"pods": "1"})),
    "full": under(pod(), quota({"pods": "2"}, {"pods": "2"}), refused=OVER),
    "every quota must have room": under(pod(), quota({"pods": "9"}), quota({"count/pods": "0"}, name="b"), refused=OVER),
    "the limit is that of the status": under(pod(), quota({"pods": "0"}) | {"status": {}}),
    "usage not counted yet": under(pod(), quota({"pods": "1"}, {}), refused=OVER),
    "a quota for other things": under(pod(), quota({"secrets": "0"}, {})),
    "any kind by count": under(manifest("apps/v1", "Deployment"), quota({"count/deployments.apps": "0"}), refused=OVER),
    "events are free": under(manifest("v1", "Event"), quota({"count/events": "0"})),
    "a finished pod is no pod": under(pod() | {"status": {"phase": "Failed"}}, quota({"pods": "0"})),
    "the bare name means requests": under(ONE_CPU, quota({"cpu": "1", "requests.cpu": "1"})),
    "limits": under(ONE_CPU, quota({"limits.cpu": "1999m"}), refused=OVER),
    "overhead": under(with_value(ONE_CPU, ("spec", "overhead"), {"cpu": "1m"}), quota({"cpu": "1"}), refused=OVER),
    "the largest init step": under(with_value(ONE_CPU, ("spec", "initContainers"), [sized({"cpu": "3"})]), quota({"cpu": "2"}), refused=OVER),
    "an extended resource": under(pod_with(containers=[sized(limits={"example.com/gpu": 2})]), quota({"requests.example.com/gpu": "1"}), refused=OVER),
    "hugepages": under(pod_with(containers=[sized(limits={"hugepages-2Mi": "4Mi"})]), quota({"hugepages-2Mi": "2Mi"}), refused=OVER),
    "an unstated amount": under(
        pod_with(containers=[sized({"memory": "1Mi"})], initContainers=[APP]),
        quota({"memory": "1Gi", "ephemeral-storage": "1Gi"}),
        refused=["spec.initContainers[0].resources.requests.memory"],
    ),
    "stated for the whole pod": under(pod_with(resources={"requests": {"cpu": "1"}}), quota({"cpu": "1"})),
    "no charge on a quota that is overdrawn": under(service(), quota({"services.nodeports": "1"}, {"services.nodeports": "5"})),
    "node ports": under(service(type="NodePort"), quota({"services.nodeports": "1"}), refused=OVER),
    "only explicit node ports": under(service(type="LoadBalancer", allocateLoadBalancerNodePorts=False), quota({"services.nodeports": "1"})),
    "becoming a load balancer": under(service(type="LoadBalancer"), quota({"services.loadbalancers": "0", "services": "0"}), refused=OVER, **updating(service())),
    "storage by class": under(claim("2Gi", {"storageClassName": "fast"}), quota({"fast.storageclass.storage.k8s.io/requests.storage": "1Gi"}), refused=OVER),
    "another class": under(claim("2Gi", {"storageClassName": "slow"}), quota({"fast.storageclass.storage.k8s.io/persistentvolumeclaims": "0"})),
    "growth is charged the difference": under(claim("3Gi"), quota({"requests.storage": "3Gi"}, {"requests.storage": "2Gi"}), **updating(claim("2Gi"))),
    "too much growth": under(claim("4Gi"), quota({"requests.storage": "3Gi"}, {"requests.storage": "2Gi"}), refused=OVER, **updating(claim("2Gi"))),
    "a grown volume is never refused": under(
        GROWN, quota({"requests.storage": "1Gi"}), config={"reserve": True}, **updating(claim(), "status")
    ),
    "devices": under(
        manifest("resource.k8s.io/v1", "ResourceClaim", {"devices": {"requests": [{"exactly": {"deviceClassName": "gpu", "count": 2}}]}}),
        quota({"gpu.deviceclass.resource.k8s.io/devices": "1"}),
        refused=OVER,
    ),
    "a resize up": under(resized("2", "1"), quota({"cpu": "1"}, {"cpu": "1"}), refused=OVER, **updating(resized("1", "1"), "resize")),
    "a resize back to what it holds": under(resized("2", "2"), quota({"cpu": "2"}, {"cpu": "2"}), **updating(resized("1", "2"), "resize")),
    "an ordinary pod update": under(pod(), quota({"pods": "0"}, {}), **updating(pod())),
    "moving into a scope": under(TIMED, quota({"pods": "0"}, scopes=["Terminating"]), refused=OVER, **updating(pod())),
    "outside the scope": under(TIMED, quota({"pods": "0"}, scopes=["NotTerminating"])),
    "best effort": under(pod(), quota({"pods": "0"}, scopes=["BestEffort"]), refused=OVER),
    "not best effort": under(pod(), quota({"pods": "0"}, scopes=["NotBestEffort"])),
    "a priority class": under(HIGH, scoped(term("PriorityClass", "In", "high")), refused=OVER),
    "another priority class": under(HIGH, scoped(term("PriorityClass", "NotIn", "high"))),
    "no priority class": under(pod(), scoped(term("PriorityClass", "Exists"))),
    "affinity across namespaces": under(affine(namespaceSelector={}), scoped(term("CrossNamespacePodAffinity", "Exists")), refused=OVER),
    "affinity at home": under(affine(), scoped(term("CrossNamespacePodAffinity", "Exists"))),
    "a volume attributes class": under(
        claim(spec={"volumeAttributesClassName": "gold"}),
        quota({"persistentvolumeclaims": "0"}, scopeSelector={"matchExpressions": [term("VolumeAttributesClass", "In", "gold")]}),
        refused=OVER,
    ),
    "limited and uncovered": under(ONE_CPU, config=limited(matchContains=["limits.cpu"]), refused=OVER),
    "limited and covered": under(ONE_CPU, quota({"limits.cpu": "2"}), config=limited(matchContains=["limits.cpu"])),
    "a limited scope": under(HIGH, quota({"pods": "1"}), config=limited(matchScopes=[term("PriorityClass", "In", "high")]), refused=OVER),
    "a limited scope, and a quota with no limits": under(HIGH, quota({}, scopeSelector={"matchExpressions": [term("PriorityClass", "In", "high")]}), config=limited(matchScopes=[term("PriorityClass", "In", "high")])),
    "a limited scope, and a quota for another class": under(HIGH, scoped(term("PriorityClass", "In", "low")), config=limited(matchScopes=[term("PriorityClass", "In", "high")]), refused=OVER),
    "a limited scope, and a quota that selects the pod in part": under(HIGH, quota({"pods": "1"}, scopes=["PriorityClass", "Terminating"]), config=limited(matchScopes=[term("PriorityClass", "In", "high")]), refused=OVER),
    "limited, and covered only out of scope": under(ONE_CPU, quota({"limits.cpu": "2"}, scopes=["Terminating"]), config=limited(matchContains=["limits.cpu"]), refused=OVER),
    "a limited scope, covered": under(HIGH, quota({"pods": "1"}, scopes=["PriorityClass"]), config=limited(matchScopes=[term("PriorityClass", "In", "high")])),
    "a grown volume, with no usage counted": under(GROWN, quota({"requests.storage": "1Gi"}, {}), config={"reserve": True}, **updating(claim(), "status")),
    "a grown volume, with no covering quota": under(GROWN, config={"reserve": True, "limitedResources": [{"resource": "persistentvolumeclaims", "matchContains": ["storage"]}]}, **updating(claim(), "status")),
    **{f"{kind} is free": under(manifest(api, kind), quota({f"count/{name}": "0"})) for api, kind, name in FREE},
    "cluster-scoped": under(thing("v1", "Node", "a"), quota({"count/nodes": "0"})),
    "any other update": under(manifest("v1", "Secret"), quota({"secrets": "0"}, {}), operation="UPDATE"),
    "shrinking on an overdrawn quota": under(claim("1Gi"), quota({"requests.storage": "1Gi"}, {"requests.storage": "9Gi"}), **updating(claim("2Gi"))),
    "losing the deadline": under(pod(), quota({"pods": "0"}, scopes=["NotTerminating"]), refused=OVER, **updating(TIMED)),
    "all scopes must match": under(TIMED, quota({"pods": "0"}, scopes=["Terminating", "NotBestEffort"])),
    "scopes and selector together": under(TIMED, quota({"pods": "0"}, scopes=["Terminating"], scopeSelector={"matchExpressions": [term("PriorityClass", "Exists")]})),
    "a scope for pods spares others": under(service(), quota({"services": "0"}, scopes=["NotTerminating"])),
    "burstable": under(ONE_CPU, quota({"pods": "0"}, scopes=["NotBestEffort"]), refused=OVER),
    "without a priority class": under(pod(), scoped(term("PriorityClass", "DoesNotExist")), refused=OVER),
    "affinity to named namespaces": under(pod_with(affinity={"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"namespaces": ["blog"]}]}}), scoped(term("CrossNamespacePodAffinity", "Exists")), refused=OVER),
    "an unstated limit": under(pod_with(containers=[sized({"cpu": "1"})]), quota({"limits.cpu": "9"}), refused=["spec.containers[0].resources.limits.cpu"]),
    "limited, for another resource": under(service(), config=limited(matchContains=["services"])),
}  # fmt: skip
