"""Mistakes are refused on save, each with its field, cause and fix."""

import pytest

from admission.base.errors import Invalid
from tests.admission.policies.cel.support import (
    binding,
    classic,
    mutator,
    named,
    native_validator,
    rules,
    validator,
)
from tests.support.engine import chain, release_of

PATCH = "[JSONPatch{op: 'remove', path: '/a'}]"
MISTAKES = {
    "syntax": (validator("true &&\n  1 +"), "spec.validations[0].expression: line 2, column 6: syntax error"),
    "empty": (validator(" "), "spec.validations[0].expression: the expression is empty"),
    "no bool": (validator("1 + 1"), "gives a value of type int; make it give a value of type bool"),
    "no text": (
        validator({"expression": "true", "messageExpression": "1"}),
        "messageExpression: the expression gives",
    ),
    "misspelt variable": (
        validator("variables.limt > 1", variables=named(limit="1")),
        "variables has no field 'limt'; did you mean 'limit'?",
    ),
    "variable used too early": (
        validator("true", variables=named(a="variables.b", b="1")),
        "spec.variables[0]: in the unused variable 'a', line 1, column 11",
    ),
    "variable given twice": (
        validator("true", variables=named(a="1") * 2),
        "spec.variables[1].name: the name 'a' is used twice",
    ),
    "too many variables": (validator("true", variables=named(a="1") * 129), "than the limit of 128"),
    "params without a kind": (native_validator("params.a"), "there is no variable 'params'"),
    "Kyverno's library in a native policy": (
        native_validator("isImage('a')"),
        "there is no function 'isImage'",
    ),
    "no namespace outside a namespaced policy": (
        validator("has(resource.List('v1').items)"),
        "takes 2 or 3 or 4 arguments",
    ),
    "nothing to check": (native_validator(), "the policy checks nothing"),
    "nothing to match": (validator("true", matchConstraints=None), "add matchConstraints.resourceRules"),
    "misspelt field": (
        validator("true", matchConstraints={"resourceRule": []}),
        "did you mean 'resourceRules'?",
    ),
    "unknown action": (validator("true", validationActions=["Enforce"]), "use 'Deny', 'Warn' or 'Audit'"),
    "deny and warn": (
        binding(native_validator(), validationActions=["Deny", "Warn"]),
        "cannot be used together",
    ),
    "name and selector": (binding(native_validator(), paramRef={"name": "a", "selector": {}}), "exactly one"),
    "wrong patch field": (
        mutator(mutations=[{"patchType": "JSONPatch", "applyConfiguration": {"expression": "Object{}"}}]),
        "spec.mutations[0]: the patchType JSONPatch takes jsonPatch",
    ),
    "one patch, not a list": (mutator(PATCH[1:-1]), "make it give a value of type list"),
    "existing objects": (
        mutator(PATCH, targetMatchConstraints={"resourceRules": [{"resources": ["pods"]}]}),
        "spec.targetMatchConstraints: targets are existing objects; set evaluation.mutateExisting.enabled",
    ),
    "precondition": (
        classic({"expressions": [{"expression": "true"}]}, named(a="objekt.a")),
        "spec.rules[0].celPreconditions[0].expression: line 1, column 1: there is no variable 'objekt'",
    ),
    "chain": (
        chain(scope={"matchConditions": named(a="1 +")}),
        "spec.scope.matchConditions[0].expression: line 1",
    ),
}


@pytest.mark.parametrize("body, text", MISTAKES.values(), ids=list(MISTAKES))
def test_refused(body, text):
    with pytest.raises(Invalid) as caught:
        release_of(body)
    (error,) = caught.value.errors
    assert text in str(error)


def test_every_bad_expression_is_reported_at_once():
    with pytest.raises(Invalid) as caught:
        release_of(validator("a", "true", "b", variables=named(v="c"), matchConditions=named(m="d")))
    assert [error.path[1:3] for error in caught.value.errors] == [
        ("variables", 0),
        ("validations", 0),
        ("validations", 2),
        ("matchConditions", 0),
    ]


WARNINGS = {
    "a kind for a resource": (validator("true", matchConstraints=rules("Pod")), "'Pod' is no resource"),
    "unknown controller": (
        validator("true", autogen={"podControllers": {"controllers": ["Deployment"]}}),
        "did you mean 'deployments'?",
    ),
    "unknown entry": (validator("globalContext.Get('a', '') == 1"), "there is no GlobalContextEntry 'a'"),
}


@pytest.mark.parametrize("body, text", WARNINGS.values(), ids=list(WARNINGS))
def test_warned_of(body, text):
    (warning,) = release_of(body).warnings
    assert text in str(warning)
