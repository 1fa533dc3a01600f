from tests.admission.plugins.examples import Example, manifest
from tests.admission.plugins.kit.constraints.rows import DEV, annotated
from tests.admission.plugins.world import MIRROR, World, pod_with, updating
from tests.support.engine import pod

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
