"""An exception's objects in words, and whether they are more than a workload."""

import pytest

from portal.store.exception_scope import scope_of
from tests.portal.store.rig import policy_exception
from tests.support.engine import documents

WEB = {"apiGroup": "apps", "kind": "Deployment", "name": "web"}
SHOP = {"namespaces": ["shop"]}
SCOPES = {
    "a workload": (SHOP | {"workload": WEB}, "the Deployment web and what it makes in shop", False),
    "one object": (SHOP | {"kinds": ["Pod"], "names": ["web"]}, "the Pod named web in shop", False),
    "one of the cluster": ({"workload": {"kind": "Node", "name": "a"}}, "the Node a", False),
    "everywhere": ({"workload": WEB}, "the Deployment web and what it makes in any namespace", True),
    "a pattern": (SHOP | {"kinds": ["Pod"], "names": ["*"]}, "every Pod named * in shop", True),
    "a namespace": (SHOP, "every object in shop", True),
    "many namespaces": (
        {"namespaces": ["a-*"], "workload": WEB},
        "the Deployment web and what it makes in a-*",
        True,
    ),
    "labels": (
        SHOP | {"selector": {"matchLabels": {"a": "b"}}},
        "every object with the labels a=b in shop",
        True,
    ),
}


@pytest.mark.parametrize("objects, words, is_wide", SCOPES.values(), ids=list(SCOPES))
def test_scope(objects, words, is_wide):
    spec = {"reason": "r", "owner": "o", "ends": "2999-01-01", "lifts": [{"step": "s"}], "objects": objects}
    body = {"apiVersion": "gatehouse.dev/v1", "kind": "Exception", "metadata": {"name": "e"}, "spec": spec}
    scope = scope_of(*documents(body))
    assert (scope.objects, bool(scope.warning)) == (words, is_wide)


def test_another_engines_exception_may_be_wide():
    assert "can be wider than one workload" in scope_of(*documents(policy_exception())).warning
