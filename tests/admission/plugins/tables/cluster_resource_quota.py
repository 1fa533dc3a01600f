import json
import time

from admission.plugins.kit.quota.charges import Quota
from admission.plugins.kit.quota.ledger import ledger_name
from tests.admission.plugins.examples import Example, manifest
from tests.admission.plugins.openshift import by, right
from tests.admission.plugins.world import World, claim, sized, thing, updating
from tests.support.engine import pod

NAME = "openshift.io/ClusterResourceQuota"
BLUE = {"labels": {"matchLabels": {"team": "blue"}}}
SPACES = [
    thing("v1", "Namespace", "shop", {"labels": {"team": "blue"}, "annotations": {"owner": "a"}}),
    thing("v1", "Namespace", "blog", {"labels": {"team": "blue"}, "annotations": {"owner": "b"}}),
    thing("v1", "Namespace", "other"),
]


def quota(hard, selector=BLUE, name="blue", **rest):
    spec = {"selector": selector, "quota": {"hard": hard, **rest}}
    return thing("quota.openshift.io/v1", "ClusterResourceQuota", name, spec=spec)


def reserved(key, seconds):
    entries = {key: {"until": time.time() + seconds, "charge": {"pods": "1"}}}
    name = ledger_name(Quota("blue", "pods", {}, []))
    return thing(
        "v1", "ConfigMap", name, {"namespace": "kube-system"}, data={"reserved": json.dumps(entries)}
    )


def under(quotas, *objects, subject=None, refused=0, **request):
    cluster = World(*SPACES, *objects)
    return Example(subject or pod(), {"quotas": quotas}, [""] * refused, request=request, cluster=cluster)


def moving(before, after, refused=0, grants=(), subresource="", **config):
    old, new = (thing("v1", "Namespace", "shop", {"labels": labels}) for labels in (before, after))
    request = by("ann") | updating(old, subresource)
    return Example(
        new, {"quotas": TWO, **config}, ["metadata"] * refused, None, request, World(grants=grants)
    )


def asking(cpu, *where):
    return pod(*where, spec={"containers": [sized({"cpu": cpu})]})


TEAM = {"team": "blue"}
STREAM = manifest("image.openshift.io/v1", "ImageStream")
CPU = [quota({"requests.cpu": "1"})]
TWO = [quota({"pods": 2})]
HERE, THERE = pod("a", uid="a", resourceVersion="1"), pod("b", "blog")
STORAGE = [quota({"requests.storage": "3Gi"})]
EXAMPLES = {
    "room for one": under(TWO, HERE, pod("c", "other")),
    "full across namespaces": under(TWO, HERE, THERE, refused=1),
    "a namespace outside it": under(TWO, HERE, THERE, subject=pod(namespace="other")),
    "both selectors must match": under([quota({"pods": 2}, BLUE | {"annotations": {"owner": "a"}})], HERE, THERE),
    "by annotation": under([quota({"pods": 1}, {"annotations": {"owner": "a"}})], HERE, refused=1),
    "all must pass": under([*TWO, quota({"pods": 1}, name="tight")], HERE, refused=1),
    "finished pods are free": under(TWO, HERE, THERE | {"status": {"phase": "Succeeded"}}),
    "scopes": under([quota({"pods": 0}, scopes=["Terminating"])]),
    "a reservation counts": under(TWO, HERE, reserved("z@", 3600), refused=1),
    "an ended one does not": under(TWO, HERE, reserved("z@", -1)),
    "nor one whose object is there": under(TWO, HERE, reserved("a@", 3600)),
    "one for an update that is not stored yet": under(TWO, HERE, reserved("a@1", 3600), refused=1),
    "an update is charged its increase": under(STORAGE, claim("2Gi"), subject=claim("3Gi"), **updating(claim("2Gi"))),
    "too large an increase": under(STORAGE, claim("2Gi"), subject=claim("4Gi"), refused=1, **updating(claim("2Gi"))),
    "amounts add up to the limit": under(CPU, asking("600m", "b", "blog"), subject=asking("400m")),
    "and not past it": under(CPU, asking("600m", "b", "blog"), subject=asking("401m"), refused=1),
    "a limited amount must be stated": Example(pod(), {"quotas": CPU}, ["spec.containers[0].resources.requests.cpu"], cluster=World(*SPACES)),
    "an update that adds nothing, though over": under(STORAGE, claim("4Gi"), subject=claim("4Gi"), **updating(claim("4Gi"))),
    "a subresource": under(STORAGE, subject=claim("4Gi"), **updating(claim("2Gi"), "status")),
    "a deletion": under([quota({"pods": 0})], operation="DELETE"),
    "what ResourceQuota ignores": under([quota({"count/events": 0})], subject=manifest("v1", "Event")),
    "OpenShift's name for image streams": under([quota({"openshift.io/imagestreams": 0})], subject=STREAM, refused=1),
    "a namespace leaves": moving(TEAM, {}, 1),
    "through status": moving(TEAM, {}, 1, subresource="status"),
    "a namespace joins": moving({}, TEAM, 1),
    "by right": moving(TEAM, {}, grants=[right("update", "namespaces/quota", name="shop", namespace="")]),
    "unguarded": moving(TEAM, {}, guardSelectors=False),
    "another label changes": moving(TEAM, TEAM | {"a": "b"}),
    "a new namespace": under(TWO, subject=SPACES[0]),
}  # fmt: skip
