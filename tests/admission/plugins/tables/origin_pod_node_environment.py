from admission.plugins.origin_pod_node_environment import ANNOTATION
from tests.admission.plugins.examples import Example
from tests.admission.plugins.world import World, namespace, pod_with, thing, updating
from tests.support.engine import pod

ZONE = {"zone": "a"}
NODES = [thing("v1", "Node", name, {"labels": {"zone": name}}) for name in "ab"]


def row(own=None, becomes=None, refused=(), annotations=None, node=None, **config):
    before, after = (pod_with(nodeSelector=selector, nodeName=node) for selector in (own, becomes))
    cluster = World(namespace(annotations=annotations), *NODES)
    return Example(
        before, {"defaultNodeSelector": "zone=a"} | config, list(refused), becomes and after, {}, cluster
    )


EXAMPLES = {
    "no selector": row(defaultNodeSelector=""),
    "the default": row(None, ZONE),
    "the annotation replaces it": row(None, {"a": "1", "b": "2"}, annotations={ANNOTATION: "a=1,b=2"}),
    "an empty one cancels it": row(annotations={ANNOTATION: ""}),
    "merged": row({"disk": "ssd"}, ZONE | {"disk": "ssd"}),
    "the same value": row(ZONE),
    "a subresource": Example(pod(), row().config, request={"subResource": "binding"}),
    "conflict": row({"zone": "b"}, refused=["spec.nodeSelector.zone"]),
    "left to PodNodeSelector": row(annotations={"scheduler.alpha.kubernetes.io/node-selector": ""}),
    "an ignored namespace": row(ignoredNamespaces=["shop"]),
    "a node that fits": row(ZONE, node="a"),
    "one that does not": row(ZONE, node="b", refused=["spec.nodeName"]),
    "one that is missing": row(ZONE, node="c", refused=["spec.nodeName"]),
    "any node, with no selector": row(node="c", defaultNodeSelector=""),
    "an update": Example(pod(), row().config, request=updating(pod())),
}
