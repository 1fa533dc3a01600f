import pytest

from admission.base.errors import Invalid
from admission.releases.installed_plugins import catalogue
from tests.admission.plugins.constraints.rows import DEV, annotated
from tests.admission.plugins.examples import Example, manifest, messages
from tests.admission.plugins.world import MIRROR, World, pod_with, updating
from tests.support.engine import chain, pod, release_of, validate

PODS = {"apiGroups": [""], "apiVersions": ["*"], "resources": ["pods"]}
CONFIG = {
    "apiVersion": "admissionregistration.k8s.io/v1alpha1",
    "kind": "InitializerConfiguration",
    "metadata": {"name": "example"},
    "initializers": [{"name": "b.example.com", "rules": [PODS]}, {"name": "a.example.com"}],
}
RIGHT = [{"verb": "initialize", "resource": "pods", "namespace": "shop", "name": "web"}]


def gated(*names):
    return pod_with(schedulingGates=[{"name": f"{name}.example.com"} for name in names])


def row(obj, old=None, grants=(), config=None, **rest):
    request = DEV | (updating(old) if old else {})
    return Example(obj, CONFIG | (config or {}), request=request, cluster=World(grants=grants), **rest)


EXAMPLES = {
    "in order": row(pod(), becomes=gated("b", "a")),
    "after its own": row(gated("own", "a"), becomes=gated("own", "a", "b")),
    "mirror pod": row(pod(spec={"nodeName": "n"}, annotations=MIRROR)),
    "bound pod": row(pod_with(nodeName="n"), refused=["spec.nodeName"]),
    "bound pod, by right": row(pod_with(nodeName="n"), grants=RIGHT),
    "removing a gate": row(gated("a"), gated("b", "a"), refused=["spec.schedulingGates"]),
    "by right": row(gated("a"), gated("b", "a"), RIGHT),
    "by a listed group": row(gated("a"), gated("b", "a"), config={"groups": ["developers"]}),
    "removing another gate": row(gated("a"), gated("own", "a")),
    "an older pod": row(annotated(pod(), "a", "b"), pod()),
    "by a listed user": row(gated("a"), gated("b", "a"), config={"users": ["dev"]}),
    "another update while it waits": row(annotated(gated("b", "a"), "a", "b"), gated("b", "a")),
    "only pods are held": row(manifest("v1", "ConfigMap")),
}


def test_gates_that_a_later_mutator_removed_are_missed():
    assert messages(row(gated("b")).validated("Initializers")) == [
        "spec.schedulingGates: dev may not release a pod from a.example.com; leave the gate in place, or ask for the right to initialize pods"
    ]


@pytest.mark.parametrize(
    "message, initializers",
    [
        ("only pods can be held", [{"name": "a", "rules": [PODS, PODS | {"resources": ["secrets"]}]}]),
        ("cannot name a scheduling gate", [{"name": "a b"}]),
        ("given twice", [{"name": "a"}, {"name": "a"}]),
    ],
)
def test_mistake(message, initializers):
    with pytest.raises(Invalid, match=message):
        catalogue()["Initializers"].compile({"initializers": initializers})


def test_a_step_that_only_warns_does_not_miss_the_gates_that_it_left_out():
    release = release_of(chain({"plugin": "Initializers", "mode": "warn", "config": CONFIG}))
    assert [result.status for result in validate(release, pod(), World(), **DEV).results] == ["pass"]


def test_with_no_initializers_it_says_so():
    [warning] = Example(pod()).mutated("Initializers").results[0].outcome.warnings
    assert warning.startswith("no pod is held back")
