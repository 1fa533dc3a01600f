"""ValidatingPolicy, MutatingPolicy, their exceptions, and CEL in a ClusterPolicy or a chain."""

import pytest

from admission.base.errors import Senseless
from admission.cluster.queries import Now
from admission.engine.reply import response
from admission.kube.review import Origin
from admission.kube.workloads import TEMPLATE_PATHS
from admission.offline.context import Setting
from admission.offline.file_cluster import FileCluster
from admission.offline.trial import Trial
from admission.values import dig
from tests.admission.policies.cel.support import (
    classic,
    controller,
    document,
    found,
    mutator,
    named,
    rules,
    validator,
)
from tests.support.engine import Answers, chain, mutate, pod, release_of, validate

HOSTNAME = "Object{spec: Object.spec{hostname: object.spec.containers[0].name}}"
CONTROLLERS = ("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet", "Job", "CronJob")


def exception(conditions=(), kind="ValidatingPolicy", annotations=None, **spec):
    spec = {"policyRefs": [{"name": "check", "kind": kind}], "matchConditions": list(conditions)} | spec
    return document("policies.kyverno.io/v1", "PolicyException", "lift", spec, annotations=annotations)


@pytest.mark.parametrize("version", ["v1", "v1beta1", "v1alpha1"])
@pytest.mark.parametrize("namespace", [None, "shop"])
def test_every_version_runs(version, namespace):
    policies = (
        validator("has(object.spec.hostname)", namespace=namespace),
        mutator(HOSTNAME, namespace=namespace),
    )
    release = release_of(*(policy | {"apiVersion": f"policies.kyverno.io/{version}"} for policy in policies))
    assert not validate(release, pod()).allowed
    assert validate(release, mutate(release, pod()).object).allowed
    assert validate(release, pod(namespace="other")).allowed == bool(namespace)


ACTIONS = {  # validationActions: (allowed, warned)
    (): (False, False),
    ("Deny", "Audit"): (False, False),
    ("Warn", "Audit"): (True, True),
    ("Audit",): (True, False),
}


@pytest.mark.parametrize("actions, expected", ACTIONS.items(), ids=str)
def test_actions(actions, expected):
    reply = response(validate(release_of(validator("false", validationActions=list(actions))), pod()))
    assert (reply["allowed"], "warnings" in reply) == expected


def test_a_denial_lists_every_failed_validation():
    checks = (
        {"expression": "false", "messageExpression": r"'two\nlines'"},
        "true",
        "object.nothing",
        "1 > 2",
    )
    assert found(validate(release_of(validator(*checks)), pod())) == [
        "fail: two\nlines; failed expression: 1 > 2"
    ]


def test_with_admission_off_a_policy_meets_only_files_and_scans():
    release = release_of(validator("false", evaluation={"admission": {"enabled": False}}))
    assert found(validate(release, pod(), origin=Origin.APISERVER)) == []
    assert found(validate(release, pod())) == ["fail: failed expression: false"]


def test_a_delete_has_only_an_old_object():
    scope = rules(operations=["DELETE"])
    check = validator("!has(object.spec) && oldObject.metadata.name == 'web'", matchConstraints=scope)
    release = release_of(check, mutator(HOSTNAME, matchConstraints=scope))
    assert found(validate(release, pod(), operation="DELETE")) == ["pass"]
    assert found(mutate(release, pod(), operation="DELETE")) == ["skip: the request has no object to change"]


ON_A_CONTROLLER = {
    "object.spec.containers[0].name": "app",
    "oldObject.spec.containers[0].name": "app",
    "object.?spec.?containers.orValue([])[0].name": "app",
    "object['spec']['containers'][0].name": "app",
    "object.metadata.labels['on']": "template",
    "object.metadata.namespace + '/' + object.metadata.name": "shop/owner",
    "object.?metadata.?namespace.orValue('none')": "shop",
    "'object.spec stays in text'": "object.spec stays in text",
    "{'object': {'spec': 'a field'}}.object.spec": "a field",
    "[{'spec': 'a local'}].map(object, object.spec)[0]": "a local",
    "cel.bind(object, object.spec, object.containers[0].name)": "app",
    "variables.first.name": "app",
}


@pytest.mark.parametrize("kind", ["Deployment", "CronJob"])
@pytest.mark.parametrize("expression, value", ON_A_CONTROLLER.items(), ids=list(ON_A_CONTROLLER))
def test_what_an_expression_reads_on_a_controller(kind, expression, value):
    check = {"expression": "false", "messageExpression": expression}
    variables = named(first="object.spec.containers[0]")
    for policy in (
        validator(check, variables=variables),
        classic({"expressions": [check], "variables": variables}),
    ):
        decision = validate(release_of(policy), controller(kind, pod()), operation="UPDATE")
        assert found(decision) == [f"fail: {value}"]


EXTENDED = {  # name: (fields, the controllers that are checked)
    "by default": ({}, CONTROLLERS),
    "listed": ({"autogen": {"podControllers": {"controllers": ["cronjobs"]}}}, ("CronJob",)),
    "none listed": ({"autogen": {"podControllers": {"controllers": []}}}, ()),
    "object selector": (
        {"matchConstraints": rules(objectSelector={"matchLabels": {"on": "controller"}})},
        (),
    ),
    "not for pods alone": ({"matchConstraints": {"resourceRules": rules()["resourceRules"] * 2}}, ()),
    "other operations": ({"matchConstraints": rules(operations=["UPDATE"])}, ()),
}


@pytest.mark.parametrize("fields, kinds", EXTENDED.values(), ids=list(EXTENDED))
def test_which_controllers_are_checked(fields, kinds):
    release = release_of(validator("false", **fields))
    assert (
        tuple(kind for kind in CONTROLLERS if not validate(release, controller(kind, pod())).allowed) == kinds
    )


@pytest.mark.parametrize("kind", ["Deployment", "CronJob"])
def test_mutations_go_to_the_pod_template(kind):
    label = "[JSONPatch{op: 'add', path: '/metadata/labels/host', value: object.spec.hostname}]"
    manifest = controller(kind, pod())
    changed = mutate(release_of(mutator(HOSTNAME, label)), manifest).object
    template = dig(changed, *TEMPLATE_PATHS[manifest["apiVersion"].partition("/")[0], kind])
    assert (template["spec"]["hostname"], template["metadata"]["labels"]["host"]) == ("app", "app")
    assert changed["metadata"] == manifest["metadata"]


def test_a_mutator_that_reads_templates_itself_runs_as_written():
    patch = "[JSONPatch{op: 'add', path: (has(object.spec.template) ? '/spec/template' : '') + '/spec/hostname', value: 'a'}]"
    decision = mutate(release_of(mutator(patch)), controller("Deployment", pod()))
    assert decision.patch == [{"op": "add", "path": "/spec/template/spec/hostname", "value": "a"}]


def test_a_path_into_the_template_is_not_moved_again():
    patch = "[JSONPatch{op: 'add', path: '/spec/template/spec/hostname', value: 'a'}]"
    decision = mutate(release_of(mutator(patch)), controller("Deployment", pod()))
    assert decision.patch == [{"op": "add", "path": "/spec/template/spec/hostname", "value": "a"}]


def test_a_json_policy_meets_payloads_and_nothing_else():
    as_json = {"evaluation": {"mode": "JSON"}, "matchConstraints": None}
    change = mutator("[JSONPatch{op: 'add', path: '/size', value: object.size + 1}]", **as_json)
    release = release_of(validator("object.size < 2", **as_json), change)
    evaluation = Trial(release, Setting()).run_payload({"size": 1})
    assert ([finding.verdict for finding in evaluation.findings], evaluation.object) == (
        ["pass", "fail"],
        {"size": 2},
    )
    assert found(validate(release, pod())) == []


LIFTED = "skip: lifted by the exception default/lift"
EXCEPTIONS = {
    "matching": (exception(named(web="object.metadata.name == 'web'")), LIFTED),
    "for another object": (exception(named(db="object.metadata.name == 'db'")), "fail: no"),
    "for another kind": (exception(kind="MutatingPolicy"), "fail: no"),
    "with this image": (exception(images=["nginx:1.27"]), "pass"),
    "with another image": (exception(images=["busybox"]), "fail: no"),
    "with a value": (exception(allowedValues=["web"]), "pass"),
    "reported as a pass": (
        exception(reportResult="pass"),
        "pass: lifted by an exception whose reportResult is pass",
    ),
    "not yet ended": (exception(annotations={"gatehouse.dev/ends": "2030-01-01"}), LIFTED),
    "ended": (exception(annotations={"gatehouse.dev/ends": "2029-12-31"}), "fail: no"),
    "broken": (
        exception(named(a="object.x")),
        "error: expression 'object.x' resulted in error: no such key: x",
    ),
}


@pytest.mark.parametrize("lift, result", EXCEPTIONS.values(), ids=list(EXCEPTIONS))
def test_exceptions(lift, result):
    check = "object.spec.containers[0].image in exceptions.allowedImages || 'web' in exceptions.allowedValues"
    release = release_of(validator({"expression": check, "message": "no"}), lift)
    assert found(validate(release, pod(), Answers({Now(): "2030-01-01T12:00:00+00:00"}))) == [result]


ON_DEPLOYMENTS = {"matchConstraints": rules("deployments", "apps")}
FOR_CONTROLLERS = {  # name: (the policy's fields, the exception's condition, whether it lifts)
    "about the pod": ({}, "object.spec.containers[0].name == 'app'", True),
    "about another pod": ({}, "object.spec.containers[0].name == 'db'", False),
    "true only of the controller's own spec": ({}, "!has(object.spec.containers)", False),
    "by the controller's name": ({}, "object.metadata.name == 'owner'", True),
    "written for the template": ({}, "object.spec.template.spec.containers[0].name == 'app'", True),
    "the policy is for Deployments": (ON_DEPLOYMENTS, "object.metadata.labels.on == 'controller'", True),
    "and so not about their pods": (ON_DEPLOYMENTS, "has(object.spec.containers)", False),
}


@pytest.mark.parametrize("fields, condition, lifts", FOR_CONTROLLERS.values(), ids=list(FOR_CONTROLLERS))
def test_an_exception_reads_a_controller_as_its_policy_does(fields, condition, lifts):
    check = {"expression": "false", "message": "no"}
    release = release_of(validator(check, **fields), exception(named(a=condition)))
    assert found(validate(release, controller("Deployment", pod()))) == [LIFTED if lifts else "fail: no"]


FALSE = {"expressions": [{"expression": "false"}]}
LIMITED = {
    "expressions": [{"expression": "params.data.open == 'yes'"}],
    "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"},
    "paramRef": {"name": "gate"},
}
SUBRULES = {
    "the rule's message": (classic(FALSE, message="no pods"), "fail: no pods"),
    "unmet precondition": (
        classic(FALSE, named(db="object.metadata.name == 'db'")),
        "skip: the condition 'db' is false",
    ),
    "an error fails": (
        classic({"expressions": [{"expression": "object.x"}]}),
        "fail: expression 'object.x' resulted in error: no such key: x",
    ),
    "params": (classic(LIMITED), "pass"),
    "params in a precondition": (
        classic(LIMITED, named(a="!has(params.data)")),
        "skip: the condition 'a' is false",
    ),
}


@pytest.mark.parametrize("policy, result", SUBRULES.values(), ids=list(SUBRULES))
def test_cel_in_a_cluster_policy(policy, result):
    gate = LIMITED["paramKind"] | {"metadata": {"name": "gate", "namespace": "shop"}, "data": {"open": "yes"}}
    assert found(validate(release_of(policy), pod(), FileCluster([gate]))) == [result]


CHAIN_CONDITIONS = {
    "all true": (["object.metadata.name == 'web'", "namespaceObject.metadata.name == 'shop'"], ["fail"]),
    "one false": (["true", "request.operation == 'DELETE'"], []),
    "false outweighs an error": (["object.x", "false"], []),
    "an error is no miss": (["true", "object.x"], ["error"]),
    "nor is a result that is no bool": (["object.kind"], ["error"]),
    "nor is a failed lookup": (["authorizer.path('/').check('get').allowed() && false"], ["error"]),
}


@pytest.mark.parametrize("expressions, statuses", CHAIN_CONDITIONS.values(), ids=list(CHAIN_CONDITIONS))
def test_match_conditions_on_a_chain(expressions, statuses):
    conditions = [{"name": f"c{index}", "expression": text} for index, text in enumerate(expressions)]
    release = release_of(
        validator("false"), chain({"policy": "check"}, scope={"matchConditions": conditions})
    )
    assert [result.status for result in validate(release, pod()).results] == statuses


@pytest.mark.parametrize("namespace, results", [("shop", ["fail: failed expression: false"]), ("bank", [])])
def test_controllers_are_covered_in_the_selected_namespaces_only(namespace, results):
    selector = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    release = release_of(validator("false", matchConstraints=rules(namespaceSelector=selector)))
    assert found(validate(release, controller("Deployment", pod()))) == results


def test_a_mutator_writes_audit_annotations():
    annotations = [{"key": "pod", "valueExpression": "string(object.metadata.name)"}]
    policy = mutator("Object{metadata: Object.metadata{labels: {'a': 'b'}}}", auditAnnotations=annotations)
    (result,) = mutate(release_of(policy), pod()).results
    assert (result.outcome.audit_annotations, bool(result.patch)) == ({"pod": "web"}, True)


def test_a_mutator_that_meets_no_object_of_a_cluster_is_senseless():
    (warning,) = release_of(mutator("Object{}", evaluation={"admission": {"enabled": False}})).warnings
    assert isinstance(warning, Senseless)


def test_policies_share_a_variable_only_where_it_means_the_same():
    count = named(all="object.spec.?containers.orValue([])")
    for_deployments = rules("deployments", "apps")
    release = release_of(
        validator("variables.all.size() == 1", name="pods", variables=count),
        validator("variables.all.size() == 1", name="pods-too", variables=count),
        validator("variables.all.size() == 0", name="own", variables=count, matchConstraints=for_deployments),
    )
    decision = validate(release, controller("Deployment", pod()))
    assert [result.status for result in decision.results] == ["pass"] * 3
