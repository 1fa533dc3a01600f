"""An exception's objects in words, and whether they are more than a workload."""

import pytest

from portal.store.exception_scope import scope_in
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
    scope = scope_in(*documents(body))
    assert (scope.objects, bool(scope.warning)) == (words, is_wide)


NAMED = SHOP | {"names": ["web"]}
MATCHES = {
    "a workload": (
        {"any": [{"resources": NAMED | {"kinds": ["Pod", "Deployment"]}}]},
        "every Pod or Deployment named web in shop",
        "",
    ),
    "the older form": (
        {"resources": SHOP | {"kinds": ["Pod"], "name": "web"}},
        "the Pod named web in shop",
        "",
    ),
    "narrowed by all": (
        {"all": [{"resources": {"kinds": ["Pod"], "namespaces": ["*"]}}, {"resources": NAMED}]},
        "the Pod named web in shop",
        "",
    ),
    "a pattern": (
        {"any": [{"resources": SHOP | {"kinds": ["Pod"], "names": ["web*"]}}]},
        "every Pod named web* in shop",
        "This is wider",
    ),
    "two workloads": (
        {"any": [{"resources": NAMED}, {"resources": NAMED | {"names": ["db"]}}]},
        "every object named web in shop; and every object named db in shop",
        "This is wider",
    ),
    "a user": (
        {"any": [{"resources": {"kinds": ["Pod"]}, "subjects": [{"kind": "User", "name": "ci"}]}]},
        "every Pod in any namespace, if the request is from the User ci",
        "This can be wider",
    ),
}


@pytest.mark.parametrize("match, words, warning", MATCHES.values(), ids=list(MATCHES))
def test_a_policy_exception(match, words, warning):
    body = policy_exception()
    body["spec"]["match"] = match
    scope = scope_in(*documents(body))
    assert (scope.objects, scope.warning.partition(" than")[0]) == (words, warning)


NAME, NAMESPACE = "object.metadata.name == 'web'", 'request.namespace == "shop"'
CONDITIONS = {
    "none": ([], "every object in any namespace", "This is wider"),
    "a name": ([NAME], "every object named web in any namespace", "This is wider"),
    "both in one": ([f"{NAME} && {NAMESPACE}"], "every object named web in shop", ""),
    "narrowed further": ([NAME, NAMESPACE, "true"], "every object named web in shop, if (true)", ""),
    "either": (
        [either := f"{NAME} && {NAMESPACE} || true"],
        f"every object in any namespace, if ({either})",
        "This can be wider",
    ),
}


@pytest.mark.parametrize("expressions, words, warning", CONDITIONS.values(), ids=list(CONDITIONS))
def test_a_policy_exception_in_cel(expressions, words, warning):
    spec = {
        "policyRefs": [{"name": "p", "kind": "ValidatingPolicy"}],
        "matchConditions": [{"name": f"c{n}", "expression": text} for n, text in enumerate(expressions)],
    }
    body = policy_exception() | {"apiVersion": "policies.kyverno.io/v1", "spec": spec}
    scope = scope_in(*documents(body))
    assert (scope.objects, scope.warning.partition(" than")[0]) == (words, warning)
