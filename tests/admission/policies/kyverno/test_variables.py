import re

import pytest

from admission.base.errors import EvaluationError, LimitExceeded, PolicyError
from admission.policies.kyverno.variables import (
    compile_message,
    compile_query,
    compile_search,
    compile_template,
)
from tests.admission.languages.jmespath.door import FixedDoor

OBJECT = {"kind": "Pod", "note": "{{ token }}", "spec": {"items": [{"name": "web"}]}}
SCOPE = {
    "request": {"operation": "CREATE", "object": OBJECT},
    "field": "kind",
    "count": 2,
    "nothing": None,
    "map": {"b": 1, "a": "x"},
    "token": "secret",
    "copied": OBJECT["note"],
    "config": {"data": {"greeting": "hi {{ field }}", "loop": "again {{ config.data.loop }}"}},
}

CASES = {  # name: (value, result)
    "a whole value keeps its type": (["{{count}}", "{{ nothing }}", "{{ map }}"], [2, None, SCOPE["map"]]),
    "in text a value is JSON": ("{{count}}{{nothing}} {{map}}", '2null {"a":"x","b":1}'),
    "keys": ({"+({{ field }})": {"n": "{{ count }}"}}, {"+(kind)": {"n": 2}}),
    "nested": ("{{ request.object.{{ field }} }}", "Pod"),
    "nested in a literal": ("{{ add(`{{ count }}`, `1`) }}", 3),
    "braces in the expression": ("{{ map.{c: a} }}", {"c": "x"}),
    "escaped": (r"\{{ .Values }} \{{ {{ field }} }}", "{{ .Values }} {{ kind }}"),
    "the object's text stays text": ("a {{ request.object.note }} {{ copied }}", "a {{ token }} {{ token }}"),
    "a ConfigMap's text is expanded": ("{{ config.data.greeting }}!", "hi kind!"),
    "shallow": ("{{- config.data.greeting }}!", "hi {{ field }}!"),
    "same place": (
        {"spec": {"=(items)": [{"name": "{{ @ }}-1"}]}},
        {"spec": {"=(items)": [{"name": "web-1"}]}},
    ),
    "references": (
        {"=(a)": {"x": "{{ count }}", "y": 5}, "b": "$(./../a/x)", "c": "$(<=/a/y)"},
        {"=(a)": {"x": 2, "y": 5}, "b": 2, "c": "<=5"},
    ),
    "not references": (r"\$(./x) \$(A) $(B)", "$(./x) $(A) $(B)"),
}


@pytest.mark.parametrize("value, expected", CASES.values(), ids=list(CASES))
def test_render(value, expected):
    assert compile_template(value).render(SCOPE, FixedDoor()) == expected


FAILURES = {
    "missing key": ("a {{ map.c }}", EvaluationError, "no key 'c'"),
    "key that is no string": ({"{{ count }}": 1}, EvaluationError, "did not give a string"),
    "nested value spoils the syntax": ("{{ map.{{ count }} }}", EvaluationError, "column 5"),
    "endless expansion": ("{{ config.data.loop }}.", LimitExceeded, "limit of 10 levels"),
}


@pytest.mark.parametrize("value, error, message", FAILURES.values(), ids=list(FAILURES))
def test_failure(value, error, message):
    with pytest.raises(error, match=message):
        compile_template(value).render(SCOPE, FixedDoor())


@pytest.mark.parametrize("value", ["{{ x }}{{ x }}", ["{{ x }}", "{{ x }}"]])
def test_doubling_ends_at_a_limit(value):
    template, scope = compile_template(value), {"x": "x" * 1000}
    with pytest.raises(LimitExceeded):
        for _ in range(40):
            scope["x"] = template.render(scope, FixedDoor())


MISTAKES = {
    "{{ lenght(a) }}": "did you mean 'length'?",
    "{{ lenght(a.{{ b }}) }}": "did you mean 'length'?",
    "{{ }}": "the expression is empty",
    "$(./../missing)": "leads to no value",
}


@pytest.mark.parametrize("text, message", MISTAKES.items())
def test_mistake_has_its_place(text, message):
    with pytest.raises(PolicyError, match=re.escape(message)) as caught:
        compile_template({"a": [text]})
    assert caught.value.path == ("a", 0)


def test_constant():
    template = compile_template({"a": [1, r"\{{ b }}"]})
    assert (template.is_constant, template.value, template.reads) == (True, {"a": [1, "{{ b }}"]}, set())


def test_reads():
    template = compile_template({"{{ a.b }}": "{{ c.d.{{ e }}.f }}"})
    assert template.reads == {("a", "b"), ("c", "d"), ("e",)}
    assert template.roots == {"a", "c", "e"}


def test_a_message_is_text_and_keeps_what_fails():
    assert compile_message("{{ count }}").render(SCOPE, FixedDoor()) == "2"
    assert compile_message("{{ field }} {{ map.{{field}} }}").render(SCOPE, FixedDoor()) == (
        "kind {{ map.{{field}} }}"
    )


@pytest.mark.parametrize("text", ["{{ request.object.spec.a }}", "{{ request.object.spec.{{ 'a' }} }}"])
@pytest.mark.parametrize("operation, expected", [("UPDATE", "new"), ("DELETE", "old")])
def test_rewritten_paths_read_the_old_object_on_delete(text, operation, expected):
    def to_template(path):
        return (*path[:3], "template", *path[3:]) if path[:3] == ("request", "object", "spec") else path

    new, old = ({"spec": {"template": {"a": age}}} for age in ("new", "old"))
    scope = {"request": {"operation": operation, "object": new, "oldObject": old}}
    assert compile_template(text, to_template).render(scope, FixedDoor()) == expected


def test_bare_expressions():
    assert compile_query("request.object.{{ field }}").render(SCOPE, FixedDoor()) == "Pod"
    assert compile_search("[{{ count }}]").search([5, 6, 7], SCOPE, FixedDoor()) == 7
