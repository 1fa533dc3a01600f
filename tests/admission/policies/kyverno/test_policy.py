"""Whole policies: mistakes, modes, messages, updates and limits."""

import json

import pytest

from admission.base.errors import Invalid
from admission.base.limits import Deadline
from admission.cluster.no_cluster import NoCluster
from admission.cluster.queries import ApiCall
from admission.documents.yaml import load_value
from admission.engine.decide import decide
from admission.engine.reply import response
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Origin, Phase
from tests.admission.policies.kyverno.policies import deny, policy, statuses, workload
from tests.support.engine import Answers, mutate, release_of, validate

DENY = "validate: {deny: {}}"
TEAM = (
    "validate: {failureAction: Enforce, message: Name a team., pattern: {metadata: {labels: {team: '?*'}}}}"
)

MISTAKES = {  # name: (rule, the error after `spec.rules[0]`)
    "misspelt field": (
        "validate: {patern: {}}",
        ".validate.patern: there is no field 'patern'; did you mean 'pattern'?",
    ),
    "in a condition block": (
        f"preconditions: {{al: []}}\n{DENY}",
        ".preconditions.al: there is no field 'al'; did you mean 'all'?",
    ),
    "in a condition": (
        "validate: {deny: {conditions: [{key: a, operator: Equals, values: b}]}}",
        ".validate.deny.conditions[0].values: there is no field 'values'; did you mean 'value'?",
    ),
    "in a nested loop": (
        "mutate: {foreach: [{list: a, foreach: [{list: b, ordre: Ascending}]}]}",
        ".mutate.foreach[0].foreach[0].ordre: there is no field 'ordre'; did you mean 'order'?",
    ),
    "operator": (deny(1, "Equalz"), ".validate.deny.conditions.all[0].operator: "),
    "expression": ("validate: {pattern: {a: '{{ b[ }}'}}", ".validate.pattern.a: in the expression `b[`"),
    "regex": (deny("{{ regex_match('(', 'a') }}"), ".validate.deny.conditions.all[0].key: "),
    "anchor": (
        "validate: {pattern: {+(a): b}}",
        ".validate.pattern.+(a): the anchor +() works only in mutations",
    ),
    "JSON patch": ("mutate: {patchesJson6902: '[{op: ad, path: /a}]'}", ".mutate.patchesJson6902[0].op: "),
    "control": (
        "validate: {podSecurity: {level: baseline, exclude: [{controlName: Sysctl}]}}",
        ".validate.podSecurity.exclude[0].controlName: there is no control 'Sysctl'; did you mean 'Sysctls'?",
    ),
    "kind": (
        f"match: {{resources: {{kinds: [a/b/c/d/e]}}}}\n{DENY}",
        ".match.resources.kinds[0]: 'a/b/c/d/e' is not",
    ),
    "no kind": (f"match: {{resources: {{namespaces: [a]}}}}\n{DENY}", ".match: the rule matches no kind"),
    "no body": ("{}", ": the rule does nothing"),
    "two bodies": (
        f"{DENY}\nmutate: {{patchStrategicMerge: {{}}}}",
        ": a rule cannot have both validate and mutate",
    ),
    "two checks": (
        "validate: {deny: {}, pattern: {}}",
        ".validate: pattern and deny cannot be used together",
    ),
    "no source": (f"context: [{{name: a}}]\n{DENY}", ".context[0]: this needs one of: variable, configMap"),
    "manifests": ("validate: {manifests: {attestors: []}}", ".validate.manifests: validate.manifests, which"),
    "CEL": (
        "validate: {cel: {expressions: [{expression: '1 +'}]}}",
        ".validate.cel.expressions[0].expression: ",
    ),
}


@pytest.mark.parametrize("rule, error", MISTAKES.values(), ids=list(MISTAKES))
def test_mistake(rule, error):
    with pytest.raises(Invalid) as invalid:
        release_of(policy(rule))
    (found,) = invalid.value.errors
    assert str(found).startswith(f"ClusterPolicy 'p', spec.rules[0]{error}")


@pytest.mark.parametrize(
    "rule, warning",
    [
        (deny("{{ reqest.name }}"), "there is no variable 'reqest' here; did you mean 'request'?"),
        (deny("{{ element }}"), "there is no variable 'element' here"),
        (deny(1, message="{{ a b }}"), "the message is shown as written"),
        (
            f"exclude: {{any: [{{roles: ['a:b']}}], clusterRoles: [c]}}\n{DENY}",
            "have no effect beside any or all",
        ),
        (
            f"reportProperties: {{a: '{{{{ request.name }}}}'}}\n{DENY}",
            "a property with a variable is left out",
        ),
    ],
)
def test_warning(rule, warning):
    (found,) = release_of(policy(rule)).warnings
    assert warning in str(found)


def test_a_mutation_cannot_double_the_object_without_end():
    loops = [
        {"list": "`[1]`", "patchStrategicMerge": {"spec": {f"a{n}": "{{ request.object.spec }}"}}}
        for n in range(40)
    ]
    release = release_of(policy(f"mutate: {json.dumps({'foreach': loops})}"))
    outcome = mutate(release, workload(pod=f"spec: {{text: {'x' * 100_000}}}")).results[0].outcome
    assert outcome.message == "a value went past the limit of 16,777,216 characters"


def test_an_export_loads():
    unused = "exclude: {resources: {}}\nmutate: {}\ngenerate: {clone: {}, cloneList: {}}\nskipBackgroundRequests: true"
    metadata = {"uid": "1", "resourceVersion": "7", "creationTimestamp": None, "managedFields": []}
    exported = policy(
        f"{unused}\n{TEAM}", metadata=metadata, admission=True, emitWarning=False, schemaValidation=False
    )
    release = release_of(exported | {"status": {"ready": True, "autogen": {"rules": []}}})
    assert (statuses(validate(release, workload())), release.warnings) == ({"r": "fail"}, ())
    defaulted = "validate: {allowExistingViolations: true}\nmutate: {patchStrategicMerge: {a: b}}"
    assert statuses(mutate(release_of(policy(defaulted)), workload())) == {"r": "pass"}


IN_SHOP = "[{action: Enforce, namespaces: [sh*]}]"
MODES = {  # name: (the rule's fields, the policy's, the mode in the namespace `shop`)
    "by default": ("", "", "audit"),
    "the older spelling": ("", "validationFailureAction: enforce", "enforce"),
    "the rule decides": ("failureAction: Audit", "validationFailureAction: Enforce", "audit"),
    "warning": ("", "emitWarning: true", "warn"),
    "the rule's override": (f"failureAction: Audit, failureActionOverrides: {IN_SHOP}", "", "enforce"),
    "the policy's override": ("", f"validationFailureActionOverrides: {IN_SHOP}", "enforce"),
    "the rule before the policy's override": (
        "failureAction: Audit",
        f"validationFailureActionOverrides: {IN_SHOP}",
        "audit",
    ),
    "by labels": (
        "failureActionOverrides: [{action: Enforce, namespaceSelector: {matchLabels: {env: prod}}}]",
        "",
        "enforce",
    ),
    "labels and another name": (
        "failureActionOverrides: [{action: Enforce, namespaces: [bank], namespaceSelector: {matchLabels: {env: prod}}}]",
        "",
        "audit",
    ),
}


@pytest.mark.parametrize("fields, spec, mode", MODES.values(), ids=list(MODES))
def test_mode(fields, spec, mode):
    release = release_of(policy(f"validate: {{deny: {{}}, {fields}}}", **load_value(f"{{{spec}}}")))
    decision = validate(release, workload(), Answers(namespaces={"shop": {"env": "prod"}}))
    assert (decision.results[0].mode, decision.allowed) == (mode, mode != "enforce")


def test_apply_rules_one_stops_at_the_first_that_applies():
    skips = f"preconditions: [{{key: 1, operator: Equals, value: 2}}]\n{DENY}"
    release = release_of(policy(skips, deny(1), DENY, applyRules="One"))
    assert statuses(validate(release, workload())) == {"r": "skip", "r1": "pass"}


def test_webhook_configuration():
    condition = {"name": "people", "expression": "!request.userInfo.username.startsWith('system:')"}
    release = release_of(
        policy(DENY, webhookConfiguration={"timeoutSeconds": 3, "matchConditions": [condition]})
    )
    results = [
        statuses(validate(release, workload(), userInfo={"username": name})) for name in ("ann", "system:a")
    ]
    assert (results, release.steps[0].program.timeout) == ([{"r": "fail"}, {}], 3)


def test_without_admission_a_policy_only_scans():
    release = release_of(policy(TEAM, admission=False))
    assert statuses(validate(release, workload())) == {"r": "fail"}
    assert statuses(validate(release, workload(), origin=Origin.APISERVER)) == {}


TWO = "spec: {containers: [{name: a, image: 'x:latest'}, {name: b, image: 'y:latest'}]}"
MESSAGES = {  # name: (validate, the violations of a Deployment)
    "pattern": (
        "message: 'Pin {{ request.object.metadata.name }}.', pattern: {spec: {containers: [{image: '!*:latest'}]}}",
        [
            f'spec.template.spec.containers[{n}].image: Pin web. (container {name}: expected "!*:latest", '
            f'found "{image}:latest")'
            for n, name, image in ((0, "a", "x"), (1, "b", "y"))
        ],
    ),
    "alternatives": (
        "anyPattern: [{spec: {a: b}}, {spec: {c: d}}]",
        [
            'spec.template.spec.a: expected "b", but it is not set; '
            'or spec.template.spec.c: expected "d", but it is not set'
        ],
    ),
    "conditions": (
        "message: No way, deny: {conditions: [{key: 1, operator: Equals, value: 1, message: one}]}",
        ["No way; one"],
    ),
    "every element": (
        "message: 'Not {{ element.name }}', foreach: [{list: request.object.spec.containers, deny: {}}]",
        ["spec.template.spec.containers[0]: Not a", "spec.template.spec.containers[1]: Not b"],
    ),
}


@pytest.mark.parametrize("fields, violations", MESSAGES.values(), ids=list(MESSAGES))
def test_message(fields, violations):
    outcome = (
        validate(release_of(policy(f"validate: {{{fields}}}")), workload("Deployment", TWO))
        .results[0]
        .outcome
    )
    assert list(map(str, outcome.violations)) == violations


STRICT = TEAM.replace("failureAction", "allowExistingViolations: false, failureAction")
BY_ANN = "match: {resources: {kinds: [Pod]}, subjects: [{kind: User, name: ann}]}"
GOING = {"deletionTimestamp": "2027-01-01T00:00:00Z"}
UPDATES = {  # name: (rule, the old metadata, the new, result)
    "an old violation": (TEAM, {}, {"labels": {"a": "b"}}, "skip"),
    "a new one": (TEAM, {"labels": {"team": "a"}}, {}, "fail"),
    "not allowed": (STRICT, {}, {"labels": {"a": "b"}}, "fail"),
    "a rule for updates": (
        f"match: {{resources: {{kinds: [Pod], operations: [UPDATE]}}}}\n{TEAM}",
        {},
        {},
        "fail",
    ),
    "a rule for one user": (f"{BY_ANN}\n{TEAM}", {}, {}, "fail"),
    "being deleted": (TEAM, GOING | {"labels": {"team": "a"}}, GOING, "fail"),
    "only a finalizer goes": (STRICT, GOING | {"finalizers": ["a"]}, GOING, "skip"),
}


@pytest.mark.parametrize("rule, old, new, result", UPDATES.values(), ids=list(UPDATES))
def test_update(rule, old, new, result):
    request = {"operation": "UPDATE", "old": workload(**old), "userInfo": {"username": "ann"}}
    assert statuses(validate(release_of(policy(rule)), workload(**new), **request)) == {"r": result}


@pytest.mark.parametrize(
    "rule",
    [
        "validate: {pattern: {data: {key: x}}}",
        "validate: {pattern: {type: '{{ v.data.key }}'}}",
        deny("{{ v.data.key }}", "NotEquals", "x"),
        f"preconditions: [{{key: '{{{{ v.data.key }}}}', operator: Equals, value: x}}]\n{DENY}",
        deny("{{ time_parse('2006', v.data.key) }}"),
    ],
)
@pytest.mark.parametrize("kind", ["Secret", "ConfigMap"])
def test_secret_values_stay_out_of_results(rule, kind):
    secret, path = (
        {"apiVersion": "v1", "kind": kind, "data": {"key": "hunter2"}},
        "/api/v1/namespaces/a/secrets/b",
    )
    source = "variable: {jmesPath: request.object}" if kind == "Secret" else f"apiCall: {{urlPath: {path}}}"
    release = release_of(
        policy(f"match: {{resources: {{kinds: [{kind}]}}}}\ncontext: [{{name: v, {source}}}]\n{rule}")
    )
    manifest = secret if kind == "Secret" else secret | {"data": {}}
    outcome = validate(release, manifest, Answers({ApiCall(path): secret})).results[0].outcome
    assert outcome.status != "pass"
    assert "hunter2" not in repr(outcome)


def nested_loops(depth):
    inner = {"foreach": [nested_loops(depth - 1)]} if depth else load_value(deny(1))["validate"]
    return {"list": "request.object.spec.many", **inner}


DOUBLING = [{"name": "v", "variable": {"value": "ab"}}] + [
    {"name": "v", "variable": {"value": "{{v}}{{v}}"}}
] * 40


@pytest.mark.parametrize(
    "rule, seconds, limit",
    [
        (
            f"context: {json.dumps(DOUBLING)}\n{deny('{{ v }}')}",
            10,
            "past the limit of 16,777,216 characters",
        ),
        (f"validate: {json.dumps({'foreach': [nested_loops(6)]})}", 0.05, "past the time limit of 0.05 s"),
    ],
    ids=["doubling", "nested loops"],
)
def test_evaluation_ends_at_a_limit(rule, seconds, limit):
    release, review = (
        release_of(policy(rule)),
        manifest_review(workload(pod=f"spec: {{many: {[1] * 100}}}"), Phase.VALIDATE),
    )
    outcome = decide(release, review, NoCluster(), deadline=Deadline(seconds)).results[0].outcome
    assert (outcome.status, limit in outcome.message) == ("error", True)


@pytest.mark.parametrize(
    "odd", [None, 1, "a", [], [None, 1], {"containers": [1, None, {"image": 2}, {"image": "A B"}]}]
)
def test_an_object_of_any_shape_gets_a_verdict_and_crashes_nothing(odd):
    loop = "foreach: [{list: request.object.spec.containers, %s}]"
    release = release_of(
        policy(
            TEAM,
            deny("{{ images }}"),
            "validate: {podSecurity: {level: restricted}}",
            f"validate: {{{loop % 'pattern: {name: a}'}}}",
            f"mutate: {{{loop % 'patchStrategicMerge: {spec: {containers: [{name: a}]}}'}}}",
            f"match: {{resources: {{kinds: [Pod], names: [a], annotations: {{a: b}}}}}}\n{DENY}",
            f"match: {{resources: {{kinds: [Pod], selector: {{matchLabels: {{a: b}}}}}}}}\n{DENY}",
        )
    )
    manifest = workload(labels=odd, annotations=odd) | {"spec": odd}
    for decision in (mutate(release, manifest), validate(release, manifest)):
        assert "allowed" in response(decision)
        assert not any("crashed" in result.outcome.message for result in decision.results)
