"""Which mutators leave a Secret's labels in the log."""

import pytest

from admission.engine.decide import decide
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Phase
from admission.spool.redaction import Redactor
from tests.admission.replay.policies import adds, kyverno, secret
from tests.admission.replay.recording import release
from tests.support.engine import Answers, chain

EVERY_KIND = ["*"]
VALUE = "request.object.data.password"


def labels(value, **rest):
    return adds(value=value, kinds=EVERY_KIND, **rest)


def patches(text):
    return kyverno("patch", EVERY_KIND, mutate={"patchesJson6902": text})


def cel(expression, **spec):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}
    mutation = {"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}
    return {
        "apiVersion": "policies.kyverno.io/v1",
        "kind": "MutatingPolicy",
        "metadata": {"name": "cel"},
        "spec": {"matchConstraints": {"resourceRules": [rule]}, "mutations": [mutation], **spec},
    }


def cel_label(value, **spec):
    return cel(f"[JSONPatch{{op: 'add', path: '/metadata/labels', value: {{'a': {value}}}}}]", **spec)


LOOP = [{"list": "values(request.object.data)", "patchStrategicMerge": {"type": "{{ element }}"}}]

CASES = {  # name: (the mutator, whether the object is kept)
    "a fixed label": (labels("shop"), True),
    "the namespace": (labels("in-{{request.namespace}}"), True),
    "the name": (labels("{{ request.object.metadata.name }}"), True),
    "a value": (labels(f"{{{{ {VALUE} }}}}"), False),
    "a value after an open field": (labels(f"{{{{ request.name && {VALUE} }}}}"), False),
    "an open field as an expression": (labels("{{ {{ request.name }} }}"), False),
    "a variable": (labels("{{ v }}", context=[{"name": "v", "variable": {"jmesPath": VALUE}}]), False),
    "a loop": (kyverno("loop", EVERY_KIND, mutate={"foreach": LOOP}), False),
    "a fixed JSON patch": (patches("- {op: add, path: /metadata/labels/a, value: b}"), True),
    "a JSON patch that copies": (patches("- {op: copy, path: /type, from: /data/password}"), False),
    "CEL, fixed": (cel_label("'b'"), True),
    "CEL, the name": (cel_label("has(object.metadata.labels) ? object.metadata.name : 'b'"), True),
    "CEL, a value": (cel_label("string(object.data.password)"), False),
    "CEL, a variable": (
        cel_label("variables.v", variables=[{"name": "v", "expression": "object.data.a"}]),
        False,
    ),
    "CEL, a fixed variable": (cel_label("variables.v", variables=[{"name": "v", "expression": "'a'"}]), True),
    "CEL, a copy": (cel("[JSONPatch{op: 'copy', path: '/type', from: '/data/password'}]"), False),
    "a plugin that changes nothing": (chain({"plugin": "NamespaceLifecycle", "name": "life"}), True),
}


@pytest.mark.parametrize("mutator, kept", CASES.values(), ids=list(CASES))
def test_a_secret_keeps_its_labels_unless_a_mutator_can_move_a_value(mutator, kept):
    rules = release(mutator)
    decision = decide(rules, manifest_review(secret(), Phase.VALIDATE), Answers({}))
    assert Redactor().redact(decision, rules).paths == [
        ("object", "data", "password") if kept else ("object",)
    ]
