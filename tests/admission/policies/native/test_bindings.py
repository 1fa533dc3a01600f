"""Bindings and params, beyond what test_apiserver.py compares with the real thing."""

import pytest

from admission.cluster.queries import NAMESPACES, Read
from admission.engine.reply import response
from admission.kube.review import Origin
from admission.offline.file_cluster import FileCluster
from admission.rule import Mode
from tests.admission.policies.cel.support import (
    binding,
    bound,
    found,
    mutator,
    native_mutator,
    native_validator,
    rules,
)
from tests.support.engine import chain, mutate, pod, release_of, validate

LABEL = "Object{metadata: Object.metadata{labels: {'a': 'b'}}}"
LIMITS = {"apiVersion": "example.com/v1", "kind": "Limit"}


def limit(name, most, namespace=None):
    metadata = {"name": name, "labels": {"on": "yes"}} | ({"namespace": namespace} if namespace else {})
    return LIMITS | {"metadata": metadata, "most": most}


def test_each_binding_is_a_rule_with_its_own_action():
    policy = native_validator({"expression": "false", "message": "no"})
    release = release_of(
        policy,
        binding(policy, "loud", validationActions=["Warn"]),
        binding(policy, "quiet", validationActions=["Audit"]),
        binding(policy, "elsewhere", matchResources=rules("services")),
        binding(native_validator("true", name="other"), "other"),
        binding(native_mutator(LABEL, name="check"), "namesake"),
    )
    decision = validate(release, pod())
    assert [(r.title, r.mode) for r in decision.results] == [("check/loud", "warn"), ("check/quiet", "audit")]
    assert (decision.allowed, response(decision)["warnings"]) == (True, ["[check/loud] no"])


def test_a_policy_with_no_binding_only_audits_until_its_step_has_a_mode():
    policy = native_validator("false")
    release = release_of(policy)
    decision = validate(release, pod(), origin=Origin.APISERVER)
    assert (decision.allowed, found(decision)) == (True, ["fail: failed expression: false"])
    assert [warning.cause for warning in release.warnings] == [
        "the policy has no binding, so in a cluster it only audits"
    ]
    assert not validate(release_of(policy, chain({"policy": "check", "mode": "enforce"})), pod()).allowed
    assert not release_of(*bound(policy)).warnings


def test_a_mutator_with_no_binding_changes_files_but_no_request():
    release = release_of(native_mutator(LABEL))
    assert mutate(release, pod(), origin=Origin.APISERVER).patch == []
    assert mutate(release, pod()).object["metadata"]["labels"] == {"a": "b"}


def test_a_binding_with_no_action_denies_and_is_warned_of():
    release = release_of(*bound(native_validator("false"), validationActions=None))
    assert [rule.mode for _, rule in release.active_rules()] == [Mode.ENFORCE]
    assert [warning.cause for warning in release.warnings] == ["the binding has no action, so it denies"]


SELECTED = {"selector": {"matchLabels": {"on": "yes"}}}
PARAMS = {  # name: (objects, paramRef, result)
    "the request's namespace": ([limit("a", 0, "shop"), limit("a", 5, "x")], {"name": "a"}, "fail: over 0"),
    "a named namespace": (
        [limit("a", 0, "shop"), limit("a", 5, "x")],
        {"name": "a", "namespace": "x"},
        "pass",
    ),
    "cluster-wide": ([limit("a", 0)], {"name": "a"}, "fail: over 0"),
    "cluster-wide with a namespace": (
        [limit("a", 5)],
        {"name": "a", "namespace": "x"},
        "error: a Limit has no namespace; remove paramRef.namespace",
    ),
    "all that are selected": (
        [limit("a", -1), limit("b", 5), limit("c", 0)],
        SELECTED,
        "fail: over -1; over 0",
    ),
    "a failure beside an error": ([limit("a", "x"), limit("b", 0)], SELECTED, "fail: over 0"),
    "not found": (
        [limit("a", 5, "shop")],
        {"name": "b"},
        "error: no params found: there is no Limit named 'b' in the namespace 'shop'",
    ),
    "not found, and allowed": (
        [limit("a", 5, "x")],
        SELECTED | {"parameterNotFoundAction": "Allow"},
        "skip: no params were found, and parameterNotFoundAction is Allow",
    ),
    "kind not served": (
        [],
        {"name": "a"},
        "error: the cluster does not serve the paramKind Limit of example.com/v1",
    ),
}


@pytest.mark.parametrize("objects, ref, result", PARAMS.values(), ids=list(PARAMS))
def test_params(objects, ref, result):
    check = {"expression": "1 <= params.most", "messageExpression": "'over ' + string(params.most)"}
    release = release_of(*bound(native_validator(check, paramKind=LIMITS), paramRef=ref))
    assert found(validate(release, pod(), FileCluster(objects))) == [result]


def test_a_policy_that_reads_params_items_gets_one_list():
    policy = native_validator("params.items.map(p, p.most) == [1, 2]", paramKind=LIMITS)
    cluster = FileCluster([limit("a", 1), limit("b", 2)])
    assert found(validate(release_of(*bound(policy, paramRef=SELECTED)), pod(), cluster)) == ["pass"]


def test_audit_annotations_reach_the_reply():
    values = {"name": "object.metadata.name", "most": "string(params.most)", "blank": "''", "none": "null"}
    annotations = [{"key": key, "valueExpression": value} for key, value in values.items()]
    release = release_of(
        *bound(native_validator(auditAnnotations=annotations, paramKind=LIMITS), paramRef=SELECTED)
    )
    decision = validate(release, pod(), FileCluster([limit("a", 1), limit("b", 2)]))
    assert response(decision)["auditAnnotations"] == {"name": "web", "most": "1, 2"}


def test_a_rule_declares_what_it_reads():
    policy = native_validator("request.userInfo.username == params.user", paramKind=LIMITS)
    selector = {"namespaceSelector": {"matchLabels": {"team": "a"}}}
    release = release_of(*bound(policy, paramRef={"name": "a", "namespace": "x"}, matchResources=selector))
    ((_, rule),) = release.active_rules()
    assert rule.reads == {NAMESPACES, Read("example.com/v1", kind="Limit", namespace="x", cached=True)}
    assert (rule.needs_user, rule.background, rule.needs_io) == (True, False, False)


REINVOKED = {  # name: (reinvocationPolicy, what the later step does, the count that is left)
    "never": ("Never", LABEL, "x"),
    "needed": ("IfNeeded", LABEL, "xx"),
    "not needed": ("IfNeeded", "Object{}", "x"),
}


@pytest.mark.parametrize("policy, later, count", REINVOKED.values(), ids=list(REINVOKED))
def test_reinvocation(policy, later, count):
    counting = "Object{spec: Object.spec{hostname: object.spec.?hostname.orValue('') + 'x'}}"
    for first in (
        bound(native_mutator(counting, reinvocationPolicy=policy)),
        [mutator(counting, reinvocationPolicy=policy)],
    ):
        release = release_of(*first, mutator(later, name="later"))
        assert mutate(release, pod()).object["spec"]["hostname"] == count


def test_a_binding_without_its_policy_is_warned_of():
    _, orphan = bound(native_validator("true"))
    (warning,) = release_of(orphan).warnings
    assert "there is no ValidatingAdmissionPolicy/" in str(warning)


def test_a_chains_conditions_add_to_what_its_steps_depend_on():
    condition = {"name": "c", "expression": "namespaceObject != null && request.userInfo.username != ''"}
    release = release_of(chain({"plugin": "DenyIngresses"}, scope={"matchConditions": [condition]}))
    ((_, rule),) = release.active_rules()
    assert (release.reads(), rule.background) == ({NAMESPACES}, False)
