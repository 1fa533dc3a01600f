"""Scopes mean what the same fields mean in a webhook configuration."""

import pytest

from admission.base.errors import Invalid
from admission.base.wildcard import wildcard_match
from admission.cluster.door import Door
from admission.cluster.no_cluster import NoCluster
from admission.documents.schema import parse
from admission.engine.scope import Scope
from admission.kube.manifest_review import manifest_review
from tests.support.engine import Answers, captured, pod


def rule(*resources, **fields):
    return {"rules": [{"resources": list(resources), **fields}]}


def in_scope(scope, review, cluster=None):
    parsed = parse(Scope, scope)
    door = Door(cluster or Answers(namespaces={"shop": {"tier": "gold"}}))
    return parsed.accepts(review.route) and (parsed.is_static or parsed.miss(review, door) is None)


GOLD, TIN = ({"namespaceSelector": {"matchLabels": {"tier": tier}}} for tier in ("gold", "tin"))
NO_LABEL = {"objectSelector": {"matchExpressions": [{"key": "x", "operator": "DoesNotExist"}]}}
CASES = {  # name: (scope, captured review, in scope)
    "everything by default": ({}, "pod-exec", True),
    "* is every resource": (rule("*"), "pod-create", True),
    "* is no subresource": (rule("*"), "pod-exec", False),
    "*/* is both": (rule("*/*"), "pod-exec", True),
    "pods/* includes pods": (rule("pods/*"), "pod-create", True),
    "pods misses status": (rule("pods"), "pod-status-update", False),
    "*/scale": (rule("*/scale"), "deployment-scale", True),
    "another operation": (rule("pods", operations=["UPDATE"]), "pod-create", False),
    "another group": (rule("pods", apiGroups=["apps"]), "pod-create", False),
    "a version that pods never had": (rule("pods", apiVersions=["v2"]), "pod-create", False),
    "an equivalent version": (rule("cronjobs", apiVersions=["v1beta1"]), "cronjob-create", True),
    "an exact version": (
        rule("cronjobs", apiVersions=["v1beta1"]) | {"matchPolicy": "Exact"},
        "cronjob-create",
        False,
    ),
    "a Namespace is cluster-scoped": (rule("*", scope="Namespaced"), "namespace-create", False),
    "by name": (rule("pods/exec", resourceNames=["web"]), "pod-exec", True),
    "another name": (rule("pods/exec", resourceNames=["db"]), "pod-exec", False),
    "excluded": ({"excludeRules": [{"resources": ["pods"]}]}, "pod-create", False),
    "the namespace's labels": (GOLD, "pod-create", True),
    "other labels": (TIN, "pod-create", False),
    "a Namespace's own labels": (TIN, "namespace-create", False),
    "other cluster-scoped objects are never excluded": (TIN, "clusterrolebinding-create", True),
    "an object selector": (NO_LABEL, "pod-delete", True),
    "an object selector never matches exec": (NO_LABEL, "pod-exec", False),
}


@pytest.mark.parametrize("scope, review, expected", CASES.values(), ids=list(CASES))
def test_scope(scope, review, expected):
    assert in_scope(scope, captured(review)) is expected


def test_removing_a_label_does_not_leave_the_scope():
    review = manifest_review(pod(), operation="UPDATE", old=pod(labels={"a": "b"}))
    assert in_scope({"objectSelector": {"matchLabels": {"a": "b"}}}, review)


def test_with_no_cluster_a_namespace_has_only_its_name():
    by_name = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "shop"}}}
    assert in_scope(by_name, captured("pod-create"), NoCluster())
    assert not in_scope(GOLD, captured("pod-create"), NoCluster())


@pytest.mark.parametrize(
    "scope, message",
    [
        (rule("Pod"), "rules[0].resources[0]: 'Pod' is no resource; write the lower-case plural, such as pods"),
        (rule("pod*"), "rules[0].resources[0]: 'pod*' holds a wildcard in a name; write the whole name, or * alone"),
        (rule("pods", apiGroup=[""]), "rules[0].apiGroup: there is no field 'apiGroup'; did you mean 'apiGroups'?"),
        ({"objectSelector": {"matchLabels": {"a": 1}}}, "objectSelector.matchLabels.a: 1 is not text; put it in quotes"),
    ],
)  # fmt: skip
def test_mistakes(scope, message):
    with pytest.raises(Invalid) as caught:
        parse(Scope, scope)
    assert str(caught.value) == message


@pytest.mark.parametrize(
    "pattern, text, expected",
    [
        ("a*b*c", "a-b-c", True),
        ("a*a", "a", False),
        ("*", "", True),
        ("?*", "", False),
        ("a?c", "a\nc", True),
        ("[a].?", "[a].é", True),
        ("[a]", "a", False),
        ("*a" * 30 + "?b", "a" * 5000, False),
    ],
    ids=range(8),
)
def test_wildcards(pattern, text, expected):
    assert wildcard_match(pattern, text) is expected
