from dataclasses import replace

from admission.plugins.kit.limit_ranges import ANNOTATION
from tests.admission.plugins.examples import Example, manifest
from tests.admission.plugins.world import DEBUG, World, claim, pod_with, sized, updating
from tests.support.engine import pod

REQUEST, LIMIT = (f"spec.containers[0].resources.{side}.cpu" for side in ("requests", "limits"))
STORAGE = ["spec.resources.requests.storage"]


def cpu(amount):
    return None if amount is None else {"cpu": amount}


def limit_range(*items, name="limits", **metadata):
    return manifest("v1", "LimitRange", {"limits": list(items)}, name=name, **metadata)


def item(kind="Container", **bounds):
    return {"type": kind, **{key: cpu(amount) for key, amount in bounds.items()}}


def using(request=None, limit=None, **fields):
    return sized(cpu(request), cpu(limit), **fields)


def filled(ranges, before, after, note):
    annotations = {ANNOTATION: f"LimitRanger plugin set: {note}"}
    return Example(pod(spec=before), becomes=pod(spec=after, annotations=annotations), cluster=World(*ranges))


def one(request=None, limit=None):
    return {"containers": [using(request, limit)]}


def bounded(bounds, spec, *refused, **rest):
    return Example(pod(spec=spec), refused=list(refused), cluster=World(limit_range(bounds)), **rest)


def stored(size, *refused, **rest):
    bounds = {"type": "PersistentVolumeClaim", "min": {"storage": "1Gi"}, "max": {"storage": "2Gi"}}
    return Example(claim(size), refused=list(refused), cluster=World(limit_range(bounds)), **rest)


DEFAULTS = limit_range(item(default="1", defaultRequest="0.5"))
BOTH = "cpu request for container app; cpu limit for container app"
SIDECAR, INIT = using("1", "1", restartPolicy="Always"), using("2", "2")
MAX, RATIO, POD_MAX = item(max="1"), item(maxLimitRequestRatio="1.1"), item("Pod", max="2")

EXAMPLES = {
    "no LimitRange": Example(pod(), cluster=World()),
    "another namespace's": Example(pod(), cluster=World(limit_range(MAX, namespace="other"))),
    "defaults": filled([DEFAULTS], one(), one("500m", "1"), BOTH),
    "an own request stays": filled([DEFAULTS], one("2"), one("2", "1"), "cpu limit for container app"),
    "an own limit becomes the request": Example(pod(spec=one(limit="100m")), cluster=World(DEFAULTS)),
    "init containers": filled(
        [limit_range({"type": "Container", "defaultRequest": {"memory": "1Gi", "cpu": 1}})],
        {"containers": [], "initContainers": [using()]},
        {"containers": [], "initContainers": [sized({"cpu": "1", "memory": "1Gi"})]},
        "cpu, memory request for init container app",
    ),
    "max gives both defaults": filled([limit_range(MAX)], one(), one("1", "1"), BOTH),
    "min gives the request": filled(
        [limit_range(item(min="1"))], one(), one("1"), "cpu request for container app"
    ),
    "a later item wins": filled(
        [limit_range(item(default="1"), item(default="2"))], one(), one("2", "2"), BOTH
    ),
    "the first range wins": filled(
        [DEFAULTS, limit_range(item(default="2"), name="a")], one(), one("2", "2"), BOTH
    ),
    "at the minimum": bounded(item(min="1"), one("1000m")),
    "request below the minimum": bounded(item(min="1"), one("999m"), REQUEST),
    "limit below the minimum": bounded(item(min="1"), one("1", "999m"), LIMIT),
    "thousandths are rounded up": bounded(item(min="1"), one("999001u")),
    "at the maximum": bounded(MAX, one("1", 1)),
    "limit above the maximum": bounded(MAX, one("1", "1001m"), LIMIT),
    "request above the maximum": bounded(MAX, one("2", "1"), REQUEST),
    "init container above the maximum": bounded(
        MAX, one("1", "1") | {"initContainers": [INIT]}, "spec.initContainers[0].resources.limits.cpu"
    ),
    "ephemeral containers": bounded(MAX, one("1", "1") | {"ephemeralContainers": [DEBUG]}),
    "at the ratio": bounded(RATIO, one("1", "1100m")),
    "above the ratio": bounded(RATIO, one("1", "1101m"), LIMIT),
    "ratio without a limit": bounded(RATIO, one("1"), LIMIT),
    "ratio with a zero request": bounded(RATIO, one("0", "1"), REQUEST),
    "a pod needs a request": bounded(item("Pod", min="1"), one(), "spec"),
    "a pod needs a limit": bounded(POD_MAX, one("1"), "spec"),
    "containers add up": bounded(POD_MAX, {"containers": [using("1", "1"), INIT]}, "spec"),
    "init containers do not": bounded(POD_MAX, one("1", "1") | {"initContainers": [INIT, INIT]}),
    "sidecars add up": bounded(POD_MAX, one("2", "2") | {"initContainers": [SIDECAR]}, "spec"),
    "a sidecar before an init step": bounded(POD_MAX, one() | {"initContainers": [SIDECAR, INIT]}, "spec"),
    "a sidecar after it": bounded(POD_MAX, one() | {"initContainers": [INIT, SIDECAR]}),
    "pod-level resources": bounded(POD_MAX, one("1", "1") | {"resources": {"limits": cpu("3")}}, "spec"),
    "overhead": bounded(POD_MAX, one("2", "2") | {"overhead": cpu("1")}),
    "plain update": bounded(MAX, one("2", "2"), request=updating(pod())),
    "resize": bounded(MAX, one("2", "2"), LIMIT, request=updating(pod(), "resize")),
    "being deleted": bounded(
        MAX, one("2", "2"), request=updating(pod(deletionTimestamp="2025-01-01T00:00:00Z"), "resize")
    ),
    "claim within": stored("2048Mi"),
    "claim too small": stored("1G", *STORAGE),
    "claim too large": stored("3Gi", *STORAGE),
    "claim grows too large": stored("3Gi", *STORAGE, request=updating(claim())),
    "claims get no defaults": Example(claim(), cluster=World(DEFAULTS)),
    "every range is reported": Example(
        pod_with(**one("2", "3")),
        refused=[LIMIT, "spec"],
        cluster=World(limit_range(MAX), limit_range(POD_MAX, name="pod")),
    ),
    "a default limit below the request is written": filled(
        [limit_range(item(default="1"))], one("3"), one("3", "1"), "cpu limit for container app"
    ),
    "default gives the request before min": filled(
        [limit_range(item(default="2", min="1", max="3"))], one(), one("2", "2"), BOTH
    ),
    "only Container items give defaults": bounded(item("Pod", default="1"), one()),
    "a resize gets defaults": replace(
        filled([DEFAULTS], one(), one("500m", "1"), BOTH), request=updating(pod(), "resize")
    ),
    "a plain update gets none": Example(pod(), request=updating(pod()), cluster=World(DEFAULTS)),
    "amounts past 64 bits of thousandths": bounded(item(max="8E"), one("1", "9E"), LIMIT),
    "ratio with a zero limit": bounded(RATIO, one("1", "0"), LIMIT),
    "a pod's ratio": bounded(
        item("Pod", maxLimitRequestRatio="2"), {"containers": [using("1", "1"), using("1", "4")]}, "spec"
    ),
    "every violation of a range": bounded(item(min="1", max="2"), one("500m", "3"), REQUEST, LIMIT),
    "a claim's limits are not checked": replace(
        stored("1Gi"),
        manifest=claim(spec={"resources": {"requests": {"storage": "1Gi"}, "limits": {"storage": "9Gi"}}}),
    ),
    "a claim needs a request": replace(
        stored("1Gi", *STORAGE, *STORAGE), manifest=claim(spec={"resources": {}})
    ),
    "a claim that is being deleted": stored(
        "3Gi", request=updating(claim(deletionTimestamp="2025-01-01T00:00:00Z"))
    ),
}
