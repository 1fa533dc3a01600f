from admission.plugins.pod_node_selector import ANNOTATION
from tests.admission.plugins.examples import Example
from tests.admission.plugins.world import World, namespace, pod_with, updating
from tests.support.engine import pod

POOL = ["spec.nodeSelector.pool"]


def row(own=None, annotation=None, becomes=None, refused=(), default=None, whitelist=None):
    return Example(
        pod_with(nodeSelector=own),
        {"podNodeSelectorPluginConfig": {"clusterDefaultNodeSelector": default, "shop": whitelist}},
        list(refused),
        becomes and pod_with(nodeSelector=becomes),
        cluster=World(namespace(annotations={} if annotation is None else {ANNOTATION: annotation})),
    )


EXAMPLES = {
    "no selector anywhere": row(),
    "cluster default": row(default="pool=a", becomes={"pool": "a"}),
    "the annotation replaces the default": row(
        annotation="disk=ssd", default="pool=a", becomes={"disk": "ssd"}
    ),
    "an empty annotation switches it off": row(annotation="", default="pool=a"),
    "union": row({"disk": "ssd"}, "pool=a", {"disk": "ssd", "pool": "a"}),
    "trimmed, and the last wins": row(None, " pool = a , pool=b,x.io/y=", {"pool": "b", "x.io/y": ""}),
    "agrees": row({"pool": "a"}, "pool=a"),
    "conflicts": row({"pool": "b"}, "pool=a", refused=POOL),
    "whitelisted": row({"pool": "a"}, whitelist="pool=a,disk=ssd"),
    "another value": row({"pool": "b"}, whitelist="pool=a", refused=POOL),
    "an added pair must be whitelisted": row(None, "pool=a", whitelist="disk=ssd", refused=POOL),
    "update": Example(pod(), row(default="pool=a").config, request=updating(pod())),
    "another namespace's whitelist": Example(
        pod_with(nodeSelector={"pool": "b"}), {"podNodeSelectorPluginConfig": {"blog": "pool=a"}}
    ),
    "an empty whitelist": row({"pool": "b"}, whitelist=""),
    "nodeName is not checked": Example(pod_with(nodeName="a"), row(whitelist="pool=a").config),
    "nor a binding": Example(pod(), row(default="pool=a").config, request={"subResource": "binding"}),
}
