import pytest

from admission.base.errors import Invalid
from admission.engine.reply import response
from admission.plugins.pod_node_selector import ANNOTATION
from admission.releases.installed_plugins import find_plugin
from tests.admission.plugins.examples import messages
from tests.admission.plugins.tables.pod_node_selector import EXAMPLES, row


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
