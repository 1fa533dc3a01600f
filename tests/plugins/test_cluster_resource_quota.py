import json
import time

import pytest

from admission.errors import Invalid
from admission.plugin_kit.quota.charges import Quota
from admission.plugin_kit.quota.ledger import ledger_name
from tests.plugins.examples import Example
from tests.plugins.world import World, claim, thing, updating
from tests.support.engine import chain, pod, release_of, validate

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
}  # fmt: skip


def test_quotas_come_as_documents_or_from_the_cluster():
    step, cluster = chain({"plugin": NAME}), [*SPACES, HERE, THERE]
    assert validate(release_of(step), pod(), World(*cluster)).allowed
    assert not validate(release_of(step, *TWO), pod(), World(*cluster)).allowed
    assert not validate(release_of(step), pod(), World(*cluster, *TWO)).allowed


@pytest.mark.parametrize(
    "document, message",
    [
        (quota({"pods": 1}, {}), "spec.selector: the selector is empty"),
        (quota({"pod": 1}), "nothing uses 'pod'"),
        (quota({"pods": "many"}), "'many' is not a quantity"),
    ],
)
def test_mistakes(document, message):
    with pytest.raises(Invalid, match=message):
        release_of(document)
