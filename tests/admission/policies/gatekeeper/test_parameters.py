"""A constraint's parameters, checked and defaulted by its template's schema."""

import json

import pytest

from tests.admission.policies.gatekeeper.rig import constraint, messages, mistake, send, template
from tests.support.engine import pod, release_of

ECHO = 'violation[{"msg": sprintf("%v", [input.parameters])}] { true }'
ITEM = {"type": "object", "required": ["key"], "properties": {"key": {"type": "string"}}}
SCHEMA = {
    "type": "object",
    "properties": {
        "limit": {"type": "integer", "default": 3, "minimum": 1, "maximum": 9},
        "level": {"type": "string", "enum": ["low", "high"]},
        "name": {"type": "string", "pattern": "^[a-z]+$", "maxLength": 4},
        "port": {"x-kubernetes-int-or-string": True},
        "items": {
            "type": "array",
            "items": ITEM
            | {"properties": {**ITEM["properties"], "on": {"type": "boolean", "default": True}}},
        },
        "map": {"type": "object", "additionalProperties": {"type": "string"}},
        "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
        "even": {
            "type": "integer",
            "x-kubernetes-validations": [{"rule": "self % 2 == 0", "message": "it is odd"}],
        },
    },
}


def seen(parameters, schema=SCHEMA, version="v1", **options):
    release = release_of(
        template(ECHO, schema=schema, version=version), constraint(parameters=parameters), **options
    )
    return json.loads(messages(send(release, pod()))[0]), [warning.cause for warning in release.warnings]


def test_defaults():
    given = {"items": [{"key": "a"}], "level": None, "free": {"any": 1}, "port": "http"}
    expected = {"limit": 3, "items": [{"key": "a", "on": True}], "free": {"any": 1}, "port": "http"}
    assert seen(given) == (expected, [])


def test_without_parameters_nothing_is_defaulted_and_that_is_said():
    parameters, (warning,) = seen(None)
    assert (parameters, "defaults and required fields do not apply" in warning) == ({}, True)


WRONG = {
    "limit: '3' is not a whole number": {"limit": "3"},
    "limit: true is not a whole number": {"limit": True},
    "limit: 10 is more than the maximum of 9": {"limit": 10},
    "level: 'mid' is not a valid value; use one of 'low', 'high'": {"level": "mid"},
    "name: 1 is not text; put it in quotes": {"name": 1},
    "name: 'A' does not match the pattern": {"name": "A"},
    "name: this has more than 4 characters": {"name": "abcde"},
    "port: a list is not a whole number or text": {"port": []},
    "items: a map is not a list": {"items": {}},
    "items[0]: the field 'key' is missing": {"items": [{}]},
    "map.a: 1 is not text": {"map": {"a": 1}},
    "even: it is odd": {"even": 3},
    "limits: the template's schema has no field 'limits'; did you mean 'limit'?": {"limits": 1},
}


@pytest.mark.parametrize("words, parameters", WRONG.items(), ids=list(WRONG))
def test_parameters_that_miss_the_schema(words, parameters):
    found = mistake(template(schema=SCHEMA), constraint(parameters=parameters))
    assert f"Check 'check', spec.parameters.{words}" in found


def test_a_test_run_keeps_an_unknown_field_as_gator_does():
    assert seen({"limits": 1}, lenient=True) == (
        {"limit": 3, "limits": 1},
        ["the template's schema has no field 'limits'"],
    )


def test_only_an_old_template_may_have_an_incomplete_schema():
    loose = {"properties": {"labels": {"type": "array", "items": "string"}}}
    assert seen({"labels": ["a"], "more": 1}, loose, "v1beta1") == ({"labels": ["a"], "more": 1}, [])
    assert "openAPIV3Schema: the schema has no type" in mistake(template(schema=loose))
