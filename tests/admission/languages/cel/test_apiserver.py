"""The same expressions give the same values and error messages here and in a real kube-apiserver.

answers.tsv holds an expression a line, with what kube-apiserver 1.34.3 answers on POD. Where our answer
differs, as docs/compatibility.md describes, a third column holds it.
"""

from pathlib import Path

import pytest

from admission.base.errors import EvaluationError, PolicyError
from admission.languages.cel import KUBERNETES
from devtools.process import wait_until

ROWS = [line.split("\t") for line in Path(__file__).with_name("answers.tsv").read_text("utf-8").splitlines()]
THEIRS = {row[0]: row[1] for row in ROWS}
OURS = {row[0]: row[-1] for row in ROWS}
POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "web", "namespace": "default", "annotations": {"a-b": "1", "x.io/y": "2"}},
    "spec": {
        "hostNetwork": True,
        "terminationGracePeriodSeconds": 5,
        "containers": [{"name": "a", "image": "b:1"}],
    },
}
GROUP = "/apis/admissionregistration.k8s.io/v1"


def shown(expression):
    """Inside a list, strings are quoted and doubles have decimals, so types show."""
    return f"'%s'.format([[{expression}]])"


def our_answer(expression):
    try:
        program = KUBERNETES.extend(variables=["object", "oldObject"]).compile(shown(expression))
        return program({"object": POD, "oldObject": None})
    except PolicyError:
        return "refused"
    except EvaluationError as error:
        return f"error: {error}"


def install(plane, name, expression):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}
    spec = {
        "matchConstraints": {"resourceRules": [rule], "objectSelector": {"matchLabels": {"cel-case": name}}},
        "validations": [{"expression": f"{shown(expression)} == ''", "messageExpression": shown(expression)}],
    }
    policy = {"metadata": {"name": name}, "spec": spec}
    if plane.request("POST", f"{GROUP}/validatingadmissionpolicies", policy).status == 422:
        return False
    binding = {"metadata": {"name": name}, "spec": {"policyName": name, "validationActions": ["Deny"]}}
    assert plane.request("POST", f"{GROUP}/validatingadmissionpolicybindings", binding).status == 201
    return True


def denial(plane, name):
    pod = {**POD, "metadata": {**POD["metadata"], "labels": {"cel-case": name}}}
    path = "/api/v1/namespaces/default/pods?dryRun=All"
    refusal = wait_until(lambda: plane.request("POST", path, pod).body.get("message"), f"the policy {name}")
    message = refusal.partition("denied request: ")[2]
    _, failed, cause = message.partition("' resulted in error: ")
    return f"error: {cause}" if failed else message


def apiserver_answers(plane, expressions):
    names = {expression: f"cel-{number}" for number, expression in enumerate(expressions)}
    accepted = {expression for expression, name in names.items() if install(plane, name, expression)}
    return {each: denial(plane, name) if each in accepted else "refused" for each, name in names.items()}


@pytest.mark.parametrize("expression, answer", OURS.items(), ids=list(OURS))
def test_we_give_the_answer(expression, answer):
    assert our_answer(expression) == answer


@pytest.mark.servers
def test_the_apiserver_gives_the_answers(new_control_plane):
    assert apiserver_answers(new_control_plane(), THEIRS) == THEIRS
