import pytest

from admission.base.errors import Invalid
from admission.engine.reply import response
from admission.plugins.pod_node_selector import ANNOTATION
from admission.releases.installed_plugins import find_plugin
from tests.admission.plugins.examples import Example, messages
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


def test_validation_demands_no_pairs_but_refuses_conflicts():
    assert EXAMPLES["cluster default"].validated("PodNodeSelector").allowed
    assert messages(EXAMPLES["conflicts"].validated("PodNodeSelector")) == [
        "spec.nodeSelector.pool: the namespace 'shop' runs its pods on nodes with pool=a; remove this key"
    ]
    assert messages(EXAMPLES["another value"].validated("PodNodeSelector")) == [
        "spec.nodeSelector.pool: pool=b is not in the whitelist of the namespace 'shop'; use only pool=a"
    ]


@pytest.mark.parametrize("text", ["pool", "pool!=a", "pool==a", "pool in (a)", "a=b,", "a/b/c=d", "a=b c"])
def test_malformed_selectors(text):
    with pytest.raises(Invalid, match="is not a label"):
        find_plugin("PodNodeSelector").compile(row(default=text).config)
    status = response(row(annotation=text).mutated("PodNodeSelector"))["status"]
    assert status["code"] == 500
    assert f"the annotation {ANNOTATION} of the namespace 'shop'" in status["message"]


def test_the_mutator_checks_the_whitelist_at_once():
    assert not EXAMPLES["an added pair must be whitelisted"].mutated("PodNodeSelector").allowed
