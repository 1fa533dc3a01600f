"""A rule says which paths it reads: their values, or only whether they are there."""

import pytest

from admission.languages.path_tracing import Tracer, request_at
from admission.languages.rego import Module, compile_modules

ITEMS = "s contains c if some c in input.l\n"
VALUES = {
    "p := input.a.b": "a.b",
    "p if input.a.b": "",
    "p if input.a == 1": "",
    "p if input.a == input.b": "a b",
    "p := count(input.a)": "",
    "p contains c.name if { some c in input.l; startswith(c.image, `a`) }": "l.*.image l.*.name",
    "f(c) := c.name\np := f(input.a)": "a.name",
    "p := input.a[input.k].b": "a.*.b k",
    "p := input.l[0].a": "l.[].a",
    "p := object.get(input, [`a`, `b`], input.c).d": "a.b.d c.d",
    "p := [c.name | some c in array.concat(input.l, input.m)]": "l.[].name m.[].name",
    'p := x.k.a if x := {"k": input.b, "other": input.c}': "b.a",
    "p := a if [a, _] := input.l": "l.[]",
    ITEMS + "p contains s[_].name": "l.*.name",
    ITEMS + "p := count(s)": "l.*",
    ITEMS + "p := [c.name | some c in s]": "l.*",
    ITEMS + "p if s[input.a]": "a l.*",
    "q := input.a\nq := input.b\np if q": "a b",
    "p if { every c in input.l { c.a > 1 } }": "l.*.a",
    "p if walk(input.a, [_, 1])": "a",
    "q := input.x.y\np := v if v := q with input.x as input.a": "a x.y",
    "f(x) := input.a\np if count(input.b) with count as f": "a b",
    'p := $"{input.a}"': "a",
}


def paths(rules):
    rule, tracer = compile_modules([Module(f"package t\n{rules}")], version="v1").rule("t", "p"), Tracer()
    tracer.use(rule.trace(request_at(), tracer))
    return tracer.paths()


@pytest.mark.parametrize("rules", VALUES)
def test_the_values_that_a_rule_reads(rules):
    assert sorted(".".join(pattern) for pattern in paths(rules).values) == VALUES[rules].split()


@pytest.mark.parametrize(
    "rules", ["p if input.a", "p if input.a == 1", "p contains k if input.a[k]", "p := count(input.a)"]
)
def test_a_glance_depends_on_the_value_and_not_on_its_neighbour(rules):
    assert paths(rules).depends_on(("a",))
    assert not paths(rules).notices(("b",))
