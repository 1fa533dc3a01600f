"""Constraints: what they match, how they act, what their templates see, and their mistakes."""

import pytest

from admission.base.errors import LookupFailed
from admission.cluster.queries import Access, Get
from admission.engine.reply import response
from admission.kube.review import Origin
from admission.releases.document_kinds import is_policy
from admission.releases.step_changes import definitions
from admission.rule import Mode, Status
from admission.spool.recording import record_of
from admission.spool.redaction import Redactor
from tests.admission.policies.gatekeeper.rig import (
    PODS,
    config,
    constraint,
    manifest,
    messages,
    mistake,
    send,
    template,
)
from tests.support.engine import Answers, captured, chain, documents, pod, release_of

IGNORE = "admission.gatekeeper.sh/ignore"
CLUSTER = Answers(namespaces={"shop": {"tier": "gold"}, "lab": {}, "free": {IGNORE: "yes"}})
OBJECTS = {
    "pod": pod(labels={"app": "web"}),
    "lab": pod("job-1", "lab"),
    "namespace": manifest("v1", "Namespace", "shop", "", metadata={"labels": {"tier": "gold"}}),
    "node": manifest("v1", "Node", "web", ""),
    "deployment": manifest("apps/v1", "Deployment"),
}
MATCHES = {  # name: (match, the objects that it matches)
    "nothing given": ({}, "pod lab namespace node deployment"),
    "a kind": (PODS, "pod lab"),
    "any group": ({"kinds": [{"kinds": ["Deployment"]}]}, "deployment"),
    "any kind of a group": ({"kinds": [{"apiGroups": ["apps"], "kinds": ["*"]}]}, "deployment"),
    "a star inside a kind": ({"kinds": [{"apiGroups": [""], "kinds": ["P*"]}]}, ""),
    "cluster scope": ({"scope": "Cluster"}, "namespace node"),
    "namespaced scope": ({"scope": "Namespaced"}, "pod lab deployment"),
    "namespaces spare no node": ({"namespaces": ["la*"]}, "lab node"),
    "excluded namespaces": ({"excludedNamespaces": ["*hop"]}, "lab node"),
    "labels": ({"labelSelector": {"matchLabels": {"app": "web"}}}, "pod"),
    "namespace labels": (
        {"namespaceSelector": {"matchLabels": {"tier": "gold"}}},
        "pod namespace node deployment",
    ),
    "a name": ({"name": "job-*"}, "lab"),
    "only generated objects": ({"source": "Generated"}, ""),
}


@pytest.mark.parametrize("match, matched", MATCHES.values(), ids=list(MATCHES))
def test_match(match, matched):
    release = release_of(template(), constraint(match=match))
    assert [
        name for name, obj in OBJECTS.items() if not send(release, obj, CLUSTER).allowed
    ] == matched.split()


def test_removing_a_label_does_not_escape_its_selector():
    release = release_of(template(), constraint(match=MATCHES["labels"][0]))
    assert not send(release, pod(), operation="UPDATE", old=OBJECTS["pod"]).allowed


def test_a_namespace_that_cannot_be_looked_up_is_an_error():
    away = Answers({Get("v1", "namespaces", "", "shop"): LookupFailed("the apiserver is away")})
    assert send(release_of(template(), constraint()), pod(), away).results[0].status is Status.ERROR


def scoped(*pairs):
    actions = [{"action": action, "enforcementPoints": [{"name": point}]} for action, point in pairs]
    return {"enforcementAction": "scoped", "scopedEnforcementActions": actions}


ACTIONS = {  # name: (spec, the mode at admission, the mode in a scan)
    "none": ({}, "enforce", "enforce"),
    "warn": ({"enforcementAction": "warn"}, "warn", "warn"),
    "dryrun": ({"enforcementAction": "dryrun"}, "audit", "audit"),
    "scoped": (
        scoped(("warn", "validation.gatekeeper.sh"), ("deny", "audit.gatekeeper.sh")),
        "warn",
        "enforce",
    ),
    "only audits": (scoped(("deny", "audit.gatekeeper.sh")), None, "enforce"),
    "the strictest": (scoped(("deny", "validation.gatekeeper.sh"), ("warn", "*")), "enforce", "warn"),
    "Rego makes no native policy": (scoped(("deny", "vap.k8s.io")), None, None),
}


@pytest.mark.parametrize("spec, admitted, scanned", ACTIONS.values(), ids=list(ACTIONS))
def test_actions(spec, admitted, scanned):
    release = release_of(template(), constraint(**spec))
    for origin, mode in ((Origin.APISERVER, admitted), (Origin.SCAN, scanned)):
        assert [result.mode for result in send(release, pod(), origin=origin).results] == [mode] * bool(mode)


def test_what_gatekeeper_left_to_a_native_policy_is_enforced():
    cel = template(cel={"validations": [{"expression": "false"}]})
    assert not send(release_of(cel, constraint(**scoped(("deny", "vap.k8s.io")))), pod()).allowed


def test_a_constraint_is_a_step():
    release = release_of(template(), constraint(), chain({"policy": "Check/check", "mode": "warn"}))
    assert response(send(release, pod()))["warnings"] == ["[check] no"]
    lifted = {"reason": "r", "owner": "o", "ends": "2999-01-01", "lifts": [{"step": "check"}]}
    exception = chain(name="e") | {"kind": "Exception", "spec": lifted | {"objects": {"names": ["web"]}}}
    release = release_of(template(), constraint(), exception)
    assert [send(release, pod(name)).allowed for name in ("web", "other")] == [True, False]


ECHO = """
violation[{"msg": msg}] {
  input.review.operation != "DELETE"
  msg := sprintf("%v|%v|%v", [input.review.operation, input.review.userInfo, input.review.kind.kind])
}
violation[{"msg": sprintf("keep %v", [input.review.object.metadata.name])}] { input.review.operation == "DELETE" }
"""


def test_input_review():
    release = release_of(template(ECHO), constraint())
    assert messages(send(release, pod())) == ['CREATE|{"username": "dev"}|Pod']
    assert messages(send(release, pod(), operation="DELETE")) == ["keep web"]
    assert messages(send(release, pod(), origin=Origin.SCAN)) == ["|{}|Pod"]
    assert release.rules[-1][1].checks_existing


def test_a_delete_is_checked_only_for_a_template_that_expects_one():
    assert send(release_of(template(), constraint()), pod(), operation="DELETE").allowed
    assert send(release_of(template(operations=["*"]), constraint()), pod(), operation="DELETE").allowed
    release = release_of(template(operations=["DELETE"]), constraint())
    assert [send(release, pod(), operation=one).allowed for one in ("CREATE", "DELETE")] == [True, False]


@pytest.mark.parametrize(
    ("rules", "allowed"),
    [
        ('violation[{"msg": "a"}] { input.review.operation != "DELETE" }\nviolation[{"msg": "b"}]', True),
        ('stays { input.review.operation != "DELETE" }\nviolation[{"msg": "a"}] { not stays }', False),
        ('violation[{"msg": "a"}] { not input.review.operation != "DELETE" }', False),
    ],
)
def test_a_rule_that_spares_deletions_does_not_turn_the_others_on_them(rules, allowed):
    assert send(release_of(template(rules), constraint()), pod(), operation="DELETE").allowed is allowed


def test_a_subresources_kind_counts_only_where_it_is_named():
    request = captured("pod-exec").request
    options = request.pop("object")
    named = constraint(match={"kinds": [{"apiGroups": [""], "kinds": ["PodExecOptions"]}]})
    assert not send(release_of(template(), named), options, **request).allowed
    assert send(release_of(template(), constraint()), options, **request).allowed


def test_an_ephemeral_container_is_checked():
    rules = 'violation[{"msg": c.name}] { c := input.review.object.spec.ephemeralContainers[_] }'
    debugged = pod(spec={"ephemeralContainers": [{"name": "debug"}]})
    request = {"operation": "UPDATE", "old": pod(), "subResource": "ephemeralcontainers"}
    assert messages(send(release_of(template(rules), constraint(match=PODS)), debugged, **request)) == [
        "debug"
    ]


def test_both_engines_see_the_namespace():
    rules = 'violation[{"msg": input.review.namespaceObject.metadata.labels.tier}] { true }'
    cel = {
        "validations": [{"expression": "false", "messageExpression": "namespaceObject.metadata.labels.tier"}]
    }
    for one in (template(rules), template(cel=cel)):
        assert messages(send(release_of(one, constraint()), pod(), CLUSTER)) == ["gold"]


def test_cel_is_preferred_and_has_gatekeepers_variables():
    cel = {
        "matchConditions": [{"name": "deleting", "expression": "request.operation == 'DELETE'"}],
        "variables": [{"name": "name", "expression": "variables.anyObject.metadata.name"}],
        "validations": [{"expression": "object != null || variables.name != variables.params.keep"}],
    }
    release = release_of(template(cel=cel), constraint(parameters={"keep": "web"}))
    tried = (("web", "CREATE"), ("web", "DELETE"), ("other", "DELETE"))
    assert [send(release, pod(name), operation=verb).allowed for name, verb in tried] == [True, False, True]


def test_rego_v1_with_a_library():
    source = {
        "version": "v1",
        "rego": 'package p\nimport data.lib.words\nviolation contains {"msg": words.no} if true',
        "libs": ['package lib.words\nno := "never"'],
    }
    one = template(rego="", code=[{"engine": "Rego", "source": source}])
    assert messages(send(release_of(one, constraint()), pod())) == ["never"]


def test_a_violation_without_a_message_is_no_pass():
    (result,) = send(release_of(template('violation["no"] { true }'), constraint()), pod()).results
    assert (result.status, result.denies) == (Status.ERROR, True)


@pytest.mark.parametrize("keywords", ["future.keywords.if", "rego.v1"])
def test_violations_may_be_the_keys_of_an_object(keywords):
    rules = f"""import {keywords}
violation[{{"msg": c.name}}] if {{ c := input.review.object.spec.containers[_] }}
violation[{{"msg": "not this"}}] := false"""
    release = release_of(template(rules), constraint())
    assert messages(send(release, pod(spec={"containers": [{"name": "b"}, {"name": "a"}]}))) == ["a", "b"]
    assert send(release, pod(spec={"containers": []})).allowed


TELLING = {"expression": "false", "messageExpression": "variables.anyObject.data.password.upperAscii()"}


@pytest.mark.parametrize("cel", [None, {"validations": [TELLING]}], ids=["Rego", "CEL"])
def test_a_secrets_value_stays_out_of_the_record(cel):
    rules = 'violation[{"msg": upper(input.review.object.data.password)}] { true }'
    release = release_of(template(rules, cel=cel), constraint())
    for kind in ("Secret", "ConfigMap"):
        decision = send(release, manifest("v1", kind, data={"password": "hunter2"}))
        record = record_of(decision, Redactor().redact(decision, release))
        assert messages(decision) == ["HUNTER2"]
        assert "hunter2" not in str(record).lower()
        assert record["results"][0]["message"] == "the object violates this Check"


def test_a_message_that_reads_nothing_masked_is_recorded():
    release = release_of(
        template('violation[{"msg": input.review.object.metadata.name}] { true }'), constraint()
    )
    decision = send(release, manifest("v1", "ConfigMap", data={"password": "hunter2"}))
    assert record_of(decision, Redactor().redact(decision, release))["results"][0]["message"] == "web"


def test_config_excludes_namespaces_by_process():
    excluded = config(
        {"excludedNamespaces": ["sh*"], "processes": ["webhook"]},
        {"excludedNamespaces": ["lab"], "processes": ["audit"]},
    )
    release = release_of(template(), constraint(), excluded)
    for origin, refused in ((Origin.APISERVER, ["lab", "node"]), (Origin.SCAN, ["pod", "namespace", "node"])):
        tried = ("pod", "lab", "namespace", "node")
        assert [name for name in tried if not send(release, OBJECTS[name], origin=origin).allowed] == refused


def test_the_ignore_label_spares_a_namespace_at_admission_only():
    release = release_of(template(), constraint())
    assert send(release, pod(namespace="free"), CLUSTER).allowed
    assert not send(release, pod(namespace="free"), CLUSTER, origin=Origin.SCAN).allowed


def test_only_authorised_users_set_the_ignore_label():
    def access(user):
        attributes = {
            "verb": "update",
            "resource": "namespaces",
            "subresource": "gatekeeper-ignore",
            "name": "a",
        }
        return Access.of({"user": user, "resourceAttributes": attributes})

    cluster = Answers({access("dev"): {"allowed": False}, access("ops"): {"allowed": True}})
    release = release_of(template(), constraint(match=PODS, enforcementAction="dryrun"))
    plain = manifest("v1", "Namespace", "a", "")
    labelled = manifest("v1", "Namespace", "a", "", metadata={"labels": {IGNORE: ""}})
    assert "dev may not set this label" in messages(send(release, labelled, cluster))[0]
    assert send(release, labelled, cluster, userInfo={"username": "ops"}).allowed
    assert send(release, labelled, cluster, operation="UPDATE", old=labelled).allowed
    for subresource in ("", "status", "finalize"):
        assert not send(
            release, labelled, cluster, operation="UPDATE", old=plain, subResource=subresource
        ).allowed
    assert send(release_of(template(), constraint(match=PODS), mode=Mode.AUDIT), labelled, cluster).allowed


def test_a_step_changes_only_with_its_own_template():
    def defined(other_rules):
        both = (template(), constraint(), template(other_rules, "Other"), constraint("other", "Other"))
        return {step.name: text for step, text in definitions(release_of(*both)).items()}

    before, after = defined('violation[{"msg": "a"}] { true }'), defined('violation[{"msg": "b"}] { true }')
    assert [name for name in before if before[name] != after[name]] == ["other"]


def renamed(body, name):
    return body | {"metadata": {"name": name}}


MISTAKES = {
    "no template": ([constraint()], "Check 'check', kind: no ConstraintTemplate defines the kind Check"),
    "a mistyped kind": ([template(), constraint(kind="Chek")], "did you mean 'Check'?"),
    "a mistyped group": (
        [constraint() | {"apiVersion": "constraint.gatekeeper.sh/v1beta1"}],
        "use constraints.gatekeeper.sh/v1beta1",
    ),
    "a template's name": ([renamed(template(), "other")], "name it check"),
    "another target": ([template(target="admission.example")], "there is no target 'admission.example'"),
    "no code": ([template(rego="")], "the template has no code that can be run"),
    "no violation": ([template("deny { true }")], "has no rule"),
    "bad Rego": ([template("violation[x] {")], "spec.targets[0].rego: line "),
    "http.send": ([template('violation[{"msg": "a"}] { http.send({}) }')], "http.send"),
    "a library outside lib": ([template(libs=["package words"])], "libs[0]: the package words does not lie"),
    "bad CEL": (
        [template(cel={"variables": [{"name": "a", "expression": "1 +"}]})],
        "code[0].source.variables[0]",
    ),
    "an action": ([template(), constraint(enforcementAction="Deny")], "'Deny' is not a valid value"),
    "nothing scoped": ([template(), constraint(enforcementAction="scoped")], "add scopedEnforcementActions"),
    "a point": ([template(), constraint(**scoped(("deny", "audit.gatekeeper")))], "'audit.gatekeeper.sh'?"),
    "a field of match": ([template(), constraint(match={"namespace": ["a"]})], "did you mean 'namespaces'?"),
    "a glob": ([template(), constraint(match={"namespaces": ["a*b"]})], "only at the start or the end"),
    "another Config": ([renamed(config(), "mine")], "only the Config that is named 'config'"),
}


@pytest.mark.parametrize("given, words", MISTAKES.values(), ids=list(MISTAKES))
def test_mistakes(given, words):
    assert words in mistake(*given)


@pytest.mark.parametrize(
    ("group", "kind", "fixes"),
    [
        ("", "Deployment", ["add apps to apiGroups"]),
        ("apps/v1", "Deployment", ["add apps to apiGroups"]),
        ("extensions", "Ingress", ["add networking.k8s.io to apiGroups"]),
        ("v1", "Pod", ["add '' to apiGroups"]),
        ("", "pods", ["write Pod"]),
        ("*", "Pod", []),
        ("serving.knative.dev", "Service", []),
    ],
)
def test_a_kind_that_matches_nothing_is_warned_of(group, kind, fixes):
    one = constraint(match={"kinds": [{"apiGroups": [group], "kinds": [kind]}]})
    assert [str(warning).rpartition("; ")[2] for warning in release_of(template(), one).warnings] == fixes


def test_namesakes_of_other_tools_are_no_policies():
    kubeconfig = {"apiVersion": "v1", "kind": "Config", "clusters": []}
    flux = manifest("notification.toolkit.fluxcd.io/v1beta3", "Provider", spec={})
    status = manifest("status.gatekeeper.sh/v1beta1", "ConstraintPodStatus")
    assert not any(map(is_policy, documents(kubeconfig, flux, status)))
