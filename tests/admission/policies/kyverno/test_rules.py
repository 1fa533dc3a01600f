"""Validation rules, each against a Pod, a Deployment and a CronJob, here and in Kyverno's CLI."""

import pytest

from admission.offline.context import Setting
from admission.offline.formats import Values
from tests.admission.policies.kyverno.policies import deny, kyverno_verdicts, our_verdicts, policy, workload

POD = """
metadata: {labels: {team: a}}
spec:
  containers:
    - {name: app, image: "ghcr.io/shop/app:1", args: [x, z], ports: [{containerPort: 80}, {containerPort: 81}]}
    - {name: side, image: "nginx", workingDir: /tmp}
"""
KINDS = {"Pod": "r", "Deployment": "autogen-r", "CronJob": "autogen-cronjob-r"}
RESOURCES = [workload(kind, POD, name=kind.lower()) for kind in KINDS]
CONTAINERS = "list: request.object.spec.containers"


def loop(fields):
    return f"validate: {{foreach: [{{{fields}}}]}}"


def denies(key, value):
    return f'deny: {{conditions: [{{key: "{key}", operator: Equals, value: {value}}}]}}'


def variable(*entries, equals):
    context = ", ".join(f"{{name: {name}, variable: {{{fields}}}}}" for name, fields in entries)
    return f"context: [{context}]\n" + deny("{{ v }}", value=equals)


CASES = {  # name: (rule, result)
    "pattern holds": ("validate: {pattern: {metadata: {labels: {team: '?*'}}}}", "pass"),
    "pattern fails": ("validate: {pattern: {spec: {containers: [{image: '*:*'}]}}}", "fail"),
    "anchor is unmet": ("validate: {pattern: {spec: {containers: [{(name): db, image: x}]}}}", "skip"),
    "pattern with a variable": (
        "validate: {pattern: {spec: {containers: [{name: '{{ request.object.metadata.labels.team }}pp|side'}]}}}",
        "pass",
    ),
    "pattern with a missing key": (
        "validate: {pattern: {spec: {a: '{{ request.object.spec.b }}'}}}",
        "error",
    ),
    "reference": ("validate: {pattern: {spec: {=(a): 'x', =(b): '$(./../a)'}}}", "pass"),
    "second alternative": (
        "validate: {anyPattern: [{spec: {a: b}}, {metadata: {labels: {team: a}}}]}",
        "pass",
    ),
    "no alternative": ("validate: {anyPattern: [{spec: {a: b}}, {spec: {c: d}}]}", "fail"),
    "skipped and failed": ("validate: {anyPattern: [{spec: {(a): b, c: d}}, {spec: {c: d}}]}", "fail"),
    "all alternatives skipped": ("validate: {anyPattern: [{spec: {(a): b, c: d}}]}", "skip"),
    "alternative with an error": ("validate: {anyPattern: [{spec: {^(volumes): [{a: b}], c: d}}]}", "fail"),
    "later alternative cannot resolve": (
        "validate: {anyPattern: [{spec: {=(a): b}}, {spec: {c: '{{ request.object.nope }}'}}]}",
        "error",
    ),
    "bare deny": ("validate: {deny: {}}", "fail"),
    "deny is false": (deny("{{ request.operation }}", value="DELETE"), "pass"),
    "deny on a missing key": (deny("{{ request.object.spec.nope }}"), "error"),
    "message cannot resolve": (deny(1, value=1, message="{{ request.object.nope }}"), "fail"),
    "precondition is false": ("preconditions: [{key: 1, operator: Equals, value: 2}]\n" + deny(1), "skip"),
    "precondition on a missing key": (
        "preconditions: {all: [{key: '{{ request.object.nope }}', operator: Equals, value: 2}]}\n" + deny(1),
        "error",
    ),
    "loop pattern on elements": (loop(f"{CONTAINERS}, pattern: {{name: '?*'}}"), "pass"),
    "loop fails on one": (loop(f"{CONTAINERS}, pattern: {{name: side}}"), "fail"),
    "loop over text": (
        loop("list: 'request.object.spec.containers[0].args', " + denies("{{ element }}", "z")),
        "fail",
    ),
    "loop over one map": (loop("list: request.object.metadata.labels, pattern: {team: b}"), "fail"),
    "loop over a missing list": (loop("list: request.object.spec.volumes, deny: {}"), "skip"),
    "loop over a function of a missing map": (loop("list: 'keys(request.object.nope)[]', deny: {}"), "skip"),
    "loop over a missing list, named by a variable": (
        loop("list: 'request.object.spec.{{ request.operation }}', deny: {}"),
        "skip",
    ),
    "loop index": (loop(f"{CONTAINERS}, {denies('{{ elementIndex }}', 1)}"), "fail"),
    "loop leaves all out": (
        loop(f"{CONTAINERS}, preconditions: {{all: [{{key: 1, operator: Equals, value: 2}}]}}, deny: {{}}"),
        "skip",
    ),
    "error before a violation": (loop(f"{CONTAINERS}, {denies('{{ element.workingDir }}', '/tmp')}"), "fail"),
    "error in the last element": (loop(f"{CONTAINERS}, {denies('{{ element.args }}', 'x')}"), "error"),
    "element scope on text": (
        loop("list: 'request.object.spec.containers[].name', elementScope: true, pattern: {a: b}"),
        "error",
    ),
    "nested loop": (
        loop(
            f"{CONTAINERS}, foreach: [{{list: element.ports, "
            f"{denies('{{ element0.name }}-{{ element1.containerPort }}-{{ elementIndex1 }}', 'app-81-1')}}}]"
        ),
        "fail",
    ),
    "loop context": (
        loop(
            f"{CONTAINERS}, context: [{{name: v, variable: {{jmesPath: element.name}}}}], {denies('{{ v }}', 'side')}"
        ),
        "fail",
    ),
    "variable": (variable(("v", "jmesPath: request.object.metadata.labels.team"), equals="a"), "fail"),
    "variable searches its value": (variable(("v", "value: {a: 1}, jmesPath: a"), equals=1), "fail"),
    "variable's default": (variable(("v", "jmesPath: request.object.nope, default: d"), equals="d"), "fail"),
    "false is a value": (variable(("v", "jmesPath: '`false`', default: true"), equals=False), "fail"),
    "missing key in a variable": (variable(("v", "jmesPath: request.object.nope"), equals=1), "error"),
    "null variable": (variable(("v", "jmesPath: 'request.object.nope || `null`'"), equals=1), "error"),
    "redeclared": (variable(("v", "value: a"), ("v", "value: '{{ v }}b'"), equals="ab"), "fail"),
    "declared later": (variable(("v", "value: '{{ w }}'"), ("w", "value: a"), equals="a"), "error"),
    "never read": (variable(("w", "jmesPath: request.object.nope"), ("v", "value: 1"), equals=2), "pass"),
    "quotes read the controller": (deny('{{ request."object".metadata.name || `""` }}', value="?*"), "fail"),
    "images": (deny("{{ images.containers.side.reference }}", value="docker.io/nginx:latest"), "fail"),
    "image pointer": (
        deny("{{ images.containers.side.jsonPointer }}", value="*/spec/containers/1/image"),
        "fail",
    ),
    "baseline": ("validate: {podSecurity: {level: baseline, version: latest}}", "pass"),
    "restricted": ("validate: {podSecurity: {level: restricted, version: v1.29}}", "fail"),
    "cel": ("validate: {cel: {expressions: [{expression: 'size(object.spec.containers) == 1'}]}}", "fail"),
    "cel precondition": (
        "celPreconditions: [{name: a, expression: 'size(object.spec.containers) == 1'}]\n"
        "validate: {cel: {expressions: [{expression: 'false'}]}}",
        "skip",
    ),
}
KINDER = {  # Kyverno gives an error for these
    "null from a value": (variable(("v", "value: [], jmesPath: '[0]', default: d"), equals="d"), "fail"),
    "dotted name": (variable(("w.a", "value: 1"), ("v", "jmesPath: w.a"), equals=1), "fail"),
    "no service account": (deny("{{ serviceAccountName }}", value=""), "fail"),
    "the controller's namespace": (deny("{{ request.object.metadata.namespace }}", value="shop"), "fail"),
}
NOT_JSON = "parse_json(request.object.spec.containers[0].image)"
FIRST_UNSET = denies("{{ element.workingDir }}", "x")
STRICTER = {  # Kyverno lets these through
    "loop with a bad list": (loop(f"list: '{NOT_JSON}', deny: {{}}"), "error"),
    "bad list, flattened": (loop(f"list: '{NOT_JSON}[]', deny: {{}}"), "error"),
    "bad list, filtered": (loop(f"list: '{NOT_JSON}[?port]', deny: {{}}"), "error"),
    "bad list in a condition": (deny(f"{{{{ {NOT_JSON}[].port }}}}", "AnyIn", [23]), "error"),
    "missing key inside a list's expression": (
        loop("list: 'request.object.spec.{{ request.object.nope }}', deny: {}"),
        "error",
    ),
    "list from a variable that fails": (
        "context: [{name: v, variable: {jmesPath: request.object.nope}}]\n" + loop("list: v, deny: {}"),
        "error",
    ),
    "error in the first element": (loop(f"{CONTAINERS}, {FIRST_UNSET}"), "error"),
    "error in the first element's precondition": (
        loop(
            f"{CONTAINERS}, preconditions: [{{key: '{{{{ element.workingDir }}}}', operator: Equals, value: x}}], deny: {{}}"
        ),
        "error",
    ),
    "error in a nested loop": (
        loop(f"{CONTAINERS}, foreach: [{{list: '[element]', {FIRST_UNSET}}}]"),
        "error",
    ),
    "bad nested list": (
        loop(f"{CONTAINERS}, foreach: [{{list: 'split(element.workingDir, `\"/\"`)', pattern: {{}}}}]"),
        "error",
    ),
    "an error in one loop, a violation in the next": (
        loop(f"{CONTAINERS}, {denies('{{ element.args }}', 'x')}}}, {{{CONTAINERS}, deny: {{}}"),
        "fail",
    ),
}
EVERY_CASE = CASES | KINDER | STRICTER
POLICIES = [policy(rule, name=f"c{n}", background=False) for n, (rule, _) in enumerate(CASES.values())]


def by_case(verdicts):
    names = list(CASES)
    return {(names[int(name[1:])], *rest): verdict for (name, *rest), verdict in verdicts.items()}


@pytest.mark.parametrize("rule, result", EVERY_CASE.values(), ids=list(EVERY_CASE))
def test_rule(rule, result):
    expected = {("p", name, kind.lower()): result for kind, name in KINDS.items() if result != "skip"}
    assert our_verdicts([policy(rule)], RESOURCES) == expected


LABEL = "patchStrategicMerge: {metadata: {labels: {a: '{{ element.workingDir }}'}}}"
WRITING_LOOPS = {
    "mutate": f"mutate: {{foreach: [{{LIST, {LABEL}}}]}}",
    "nested mutate": f"mutate: {{foreach: [{{list: '[`1`]', foreach: [{{LIST, {LABEL}}}]}}]}}",
    "generate": "generate: {foreach: [{LIST, kind: ConfigMap, namespace: a, name: '{{ element.workingDir }}', data: {}}]}",
}


@pytest.mark.parametrize("source", [CONTAINERS, f"list: '{NOT_JSON}[]'"], ids=["first element", "list"])
@pytest.mark.parametrize("rule", WRITING_LOOPS.values(), ids=list(WRITING_LOOPS))
def test_loops_that_write_have_errors_too(rule, source):
    verdicts = our_verdicts([policy(rule.replace("LIST", source))], RESOURCES[:1])
    assert list(verdicts.values()) == ["error"]


@pytest.mark.servers
@pytest.mark.parametrize(
    "operation, action",
    [("CREATE", "Enforce"), ("UPDATE", "Enforce"), ("UPDATE", "Audit"), ("DELETE", "Enforce")],
)
def test_kyverno_gives_the_same(kyverno, tmp_path, operation, action):
    policies = [one | {"spec": one["spec"] | {"validationFailureAction": action}} for one in POLICIES]
    values = {"globalValues": {"request.operation": operation}}
    file = {"apiVersion": "cli.kyverno.io/v1alpha1", "kind": "Values", **values}
    ours = our_verdicts(policies, RESOURCES, Setting(Values.model_validate(values)))
    theirs = kyverno_verdicts(kyverno, tmp_path, policies, RESOURCES, values_file=[file])
    if operation == "DELETE":
        # Kyverno fills in a pattern before it finds that there is no object, and so can refuse a deletion.
        patterns = {
            one["metadata"]["name"]
            for one in policies
            if "attern" in "".join(one["spec"]["rules"][0]["validate"])
        }
        theirs = {key: verdict for key, verdict in theirs.items() if key[0] not in patterns}
    expected = by_case(theirs)
    if (operation, action) == ("UPDATE", "Enforce"):
        # These deny whatever the object holds, which Kyverno takes for an old violation.
        always = (
            "bare deny",
            "message cannot resolve",
            "variable searches its value",
            "false is a value",
            "redeclared",
        )
        expected |= {key: "fail" for key in by_case(ours) if key[0] in always}
        assert {key[0] for key in expected.keys() - by_case(theirs).keys()} == set(always)
    assert by_case(ours) == expected
