"""The Exclusions document: what it lifts, and the warnings about that."""

import json

import pytest

from admission.base.errors import Invalid
from admission.cluster.no_cluster import NAME_LABEL
from admission.cluster.queries import Roles
from admission.registration import hidden
from admission.registration.options import Options
from admission.releases.exclusions import from_config_map
from tests.support.engine import Answers, chain, pod, release_of, validate
from tests.support.policies import label_policy

USER = {"username": "dev", "groups": ["developers"]}
ROLES = Answers({Roles("dev", ("developers",)): {"roles": ["shop:deployer"], "clusterRoles": ["edit"]}})


def exclusions(**spec):
    return {"apiVersion": "gatehouse.dev/v1", "kind": "Exclusions", "metadata": {"name": "x"}, "spec": spec}


def not_named(name):
    return {"matchExpressions": [{"key": NAME_LABEL, "operator": "NotIn", "values": [name]}]}


def not_by(user):
    return [{"name": "who", "expression": f"request.userInfo.username != '{user}'"}]


LIFTS = {
    "nothing": ({}, False),
    "a namespace": ({"resourceFilters": ["[*/*,sh*,*]"]}, True),
    "another namespace": ({"resourceFilters": ["[*,bank,*]"]}, False),
    "a name, with spaces": ({"resourceFilters": ["[v1/Pod, *, web]"]}, True),
    "another name": ({"resourceFilters": ["[Pod,*,db]"]}, False),
    "only a subresource": ({"resourceFilters": ["[Pod/binding,*,*]"]}, False),
    "a user": ({"excludeUsernames": ["d*"]}, True),
    "a group": ({"excludeGroups": ["developers"]}, True),
    "a group, but not this user": ({"excludeGroups": ["developers"], "excludeUsernames": ["!dev"]}, False),
    "a role": ({"excludeRoles": ["shop:*"]}, True),
    "a cluster role": ({"excludeClusterRoles": ["edit"]}, True),
    "another cluster role": ({"excludeClusterRoles": ["admin"]}, False),
    "outside a namespace selector": ({"outside": {"namespaceSelector": not_named("shop")}}, True),
    "inside it": ({"outside": {"namespaceSelector": not_named("bank")}}, False),
    "outside an object selector": ({"outside": {"objectSelector": {"matchLabels": {"a": "b"}}}}, True),
    "a false condition": ({"outside": {"matchConditions": not_by("dev")}}, True),
    "a true condition": ({"outside": {"matchConditions": not_by("ops")}}, False),
}


@pytest.mark.parametrize("spec, lifted", LIFTS.values(), ids=list(LIFTS))
def test_what_is_lifted(spec, lifted):
    release = release_of(label_policy(), chain({"plugin": "AlwaysDeny"}), exclusions(**spec))
    decision = validate(release, pod(), ROLES, userInfo=USER)
    assert [result.lifted_by for result in decision.results] == ["x" if lifted else ""] * 2
    assert decision.allowed is lifted


def test_kyvernos_config_map_lifts_only_its_own_kinds():
    data = {"resourceFilters": "[Event,*,*]\n[Node,*,*][Secret]", "excludeGroups": "system:nodes, developers"}
    document = from_config_map({"metadata": {"name": "kyverno", "namespace": "kyverno"}, "data": data})
    assert document.body["spec"]["resourceFilters"] == ["[Event,*,*]", "[Node,*,*]"]
    release = release_of(label_policy(), chain({"plugin": "AlwaysDeny"}), document.body)
    assert [result.step.name for result in validate(release, pod(), userInfo=USER).denials] == ["AlwaysDeny"]


def kyvernos(**data):
    return from_config_map({"metadata": {"name": "kyverno", "namespace": "kyverno"}, "data": data}).body


HOOK = {"namespaceSelector": not_named("shop") | {"matchLabels": None}}
KEYS = {  # name: (the ConfigMap's data, whether it lifts the policy)
    "webhooks": ({"webhooks": json.dumps(HOOK)}, True),
    "webhooks as a list": ({"webhooks": json.dumps([HOOK])}, True),
    "only its first item": ({"webhooks": json.dumps([{}, HOOK])}, False),
    "matchConditions": ({"matchConditions": json.dumps(not_by("dev"))}, True),
    "both empty": ({"webhooks": "[]", "matchConditions": " "}, False),
}


@pytest.mark.parametrize("data, lifted", KEYS.values(), ids=list(KEYS))
def test_what_kyvernos_hooks_are_never_sent_is_lifted(data, lifted):
    assert validate(release_of(label_policy(), kyvernos(**data)), pod(), userInfo=USER).allowed is lifted


@pytest.mark.parametrize("key, place", [("webhooks", "outside"), ("matchConditions", "matchConditions")])
def test_a_key_that_is_not_json_is_not_passed_over(key, place):
    with pytest.raises(Invalid, match=place):
        release_of(kyvernos(**{key: "{namespaceSelector"}))


def test_a_filter_that_is_none():
    with pytest.raises(Invalid, match=r"resourceFilters\[0\]: 'Pod' is not \[KIND,NAMESPACE,NAME\]"):
        release_of(exclusions(resourceFilters=["Pod"]))


TENANT = label_policy(kind="Policy", namespace="shop")
BY_USER = label_policy().replace("kinds: [Pod]", "kinds: [Pod]\n            clusterRoles: [edit]")
WARNINGS = {
    "a namespace that is not named": (label_policy(), {"resourceFilters": ["[*/*,shop,*]"]}, []),
    "a derived rule": (label_policy(), {"resourceFilters": ["[ReplicaSet,*,*]"]}, []),
    "its kind": (label_policy(), {"resourceFilters": ["[Pod,*,*]"]}, ["require-team is partly hidden: Exclusions/x leaves out [Pod,*,*]"]),
    "its namespace": (TENANT, {"resourceFilters": ["[*/*,shop,*]"]}, ["shop/require-team will never run: Exclusions/x leaves out [*/*,shop,*]"]),
    "a rule about users": (BY_USER, {"excludeGroups": ["ops"]}, ["require-team is partly hidden: Exclusions/x leaves out ops"]),
}  # fmt: skip


@pytest.mark.parametrize("policy, spec, expected", WARNINGS.values(), ids=list(WARNINGS))
def test_warnings(policy, spec, expected):
    assert list(map(str, hidden(release_of(policy, exclusions(**spec)), Options()))) == expected
