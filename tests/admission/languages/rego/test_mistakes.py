"""A mistake is found when compiling, with its line, its cause and a fix."""

import pytest

from admission.base.errors import PolicyError
from admission.languages.rego import Module, compile_modules

LIB = Module("package lib.pods\nis_pod(x) { x.kind == `Pod` }", ("libs", 0))

V0 = {
    "p { input.a ==\n}": "line 3, column 1: syntax error at '}'; expected a value, a variable or a call",
    "p { input.a": "line 2, column 12: syntax error at the end; expected '}', ';' or a new line",
    "p { input.a input.b }": "line 2, column 13: syntax error at 'input'; expected '}', ';' or a new line",
    "p {}": "line 2, column 4: the body is empty; put an expression in it, such as 'true'",
    "p { input.a == 'x' }": 'line 2, column 16: "\'" has no meaning here; put strings in double quotes',
    'p { input.a == "x }': "line 2, column 16: this string does not end; close it with the quote that opened it",
    'p { regex.match("\\d", "1") }': "line 2, column 17: this string has an unknown escape or a control character; double each backslash, or put the string in backticks",
    "p { 1 in [1] }": "line 2, column 7: syntax error at 'in'; to use 'in', add 'import future.keywords.in' or 'import rego.v1'",
    "p if { true }": "line 2, column 3: syntax error at 'if'; to use 'if', add 'import future.keywords.if' or 'import rego.v1'",
    "p := 1 if { true }": "line 2, column 11: syntax error at '{'; to use 'if', add 'import future.keywords.if' or 'import rego.v1'",
    "p contains 1 { true }": "line 2, column 3: syntax error at 'contains'; to use 'contains', add 'import future.keywords.contains' or 'import rego.v1'",
    "import future.keywords.evry": "line 2, column 8: there is no keyword 'evry'; did you mean 'every'?",
    "import lib.pods": "line 2, column 8: lib.pods cannot be imported; an import is rego.v1, or begins with data, input or future.keywords",
    "p { x := inptu.a; x }": "line 2, column 10: the variable 'inptu' never gets a value; check its spelling, or set it with ':=' or 'some ... in', outside any 'not'",
    "p[msg] { true }": "line 2, column 3: the variable 'msg' never gets a value; check its spelling, or set it with ':=' or 'some ... in', outside any 'not'",
    "p { not input.a[_] == 1 }": "line 2, column 17: the variable '_' never gets a value; a loop cannot be negated or stand alone; move it into a function or a comprehension",
    "p { x := 1; x := 2 }": "line 2, column 13: the variable 'x' is declared above; use another name, or compare with '=='",
    "p { x > 0; x := 1 }": "line 2, column 12: the variable 'x' is used above its declaration; move this line up",
    "p { input.a := 1 }": "line 2, column 5: only a variable, or an array or object of variables, can be assigned; compare with '=='",
    "p { startwith(input.a, `b`) }": "line 2, column 5: there is no function startwith; did you mean 'startswith'?",
    "p { is_pod(input) }": "line 2, column 5: there is no function is_pod; define it, or import its lib",
    "p { http.send({}) }": "line 2, column 5: the built-in http.send is not supported; ask other hosts through external_data and a Provider",
    "p { rand.intn(`a`, 2) }": "line 2, column 5: the built-in rand.intn is not supported; a verdict must be repeatable, so derive the value from the input",
    "p { startswith(input.a) }": "line 2, column 5: startswith is called with 1 argument; give it 2",
    "p { startswith(input.a, 1) }": "line 2, column 25: startswith takes no number here; give it a value of type string",
    "p { data.lib.pods.is_pod }": "line 2, column 5: data.lib.pods.is_pod is a function; call it with its arguments",
    "p { data.inventroy.cluster }": "line 2, column 5: data.inventroy cannot be read; did you mean 'data.inventory'?",
    "p { q }\nq { p }": "line 2, column 5: a rule depends on itself: data.t.p -> data.t.q -> data.t.p; Rego has no recursion; use walk or graph.reachable",
    "p = 1\np[x] { x := 1 }": "line 3, column 1: data.t.p is a set here, but a single value elsewhere; rename one of them",
    "f(a) = 1\nf(a, b) = 2": "line 3, column 1: data.t.f is a function of 2 arguments here, but a function of 1 argument elsewhere; rename one of them",
    "default p = 1\ndefault p = 2": "line 3, column 9: data.t.p has two defaults; remove one",
    "p[1] { true } else { true }": "line 2, column 1: a rule that builds a set cannot have 'else'; use separate rules",
    "p { true with q as 1 }": "line 2, column 15: 'with' cannot replace this; name a part of input or data, or a function",
    "import rego.v1\np { true }": "line 3, column 3: Rego v1 needs 'if' before a rule's body; add it",
}
V1 = {
    "p { true }": "line 2, column 3: Rego v1 needs 'if' before a rule's body; add it",
    "p[x] { x := 1 }": "line 2, column 1: Rego v1 needs 'contains' in a set's rule; write 'p contains ... if'",
    "p if re_match(`a`, input.a)": "line 2, column 6: Rego v1 does not have re_match; use regex.match",
    "p if { input := 1 }": "line 2, column 8: a variable cannot be named 'input'; rename it",
    "p if {\n  x := [1, 2\n}": "line 4, column 1: syntax error at '}'; expected ',' or ']'",
}


def mistake(*modules, version="v0"):
    with pytest.raises(PolicyError) as caught:
        compile_modules(modules, version=version, data_roots={"inventory"}).rule("t", "violation")
    return str(caught.value)


@pytest.mark.parametrize(
    "version, rules, message",
    [(name, *row) for name, rows in (("v0", V0), ("v1", V1)) for row in rows.items()],
)
def test_a_mistake_is_named(version, rules, message):
    modules = [Module(f"package t\n{rules}", ("rego",)), *[LIB] * (version == "v0")]
    assert mistake(*modules, version=version) == f"rego: {message}"


def test_a_mistake_in_a_lib_is_placed_there():
    found = mistake(Module("package t", ("rego",)), LIB, Module("package lib.b\n\np { x }", ("libs", 1)))
    assert found.startswith("libs[1]: line 3, column 5: the variable 'x'")


def test_a_forgotten_lib_is_named():
    found = mistake(Module("package t\nimport data.lib.pods\np { pods.all[_] }", ("rego",)))
    assert found == "rego: line 3, column 5: there is no package lib.pods; add it to the template's libs"


def test_a_module_begins_with_its_package():
    assert (
        mistake(Module(""))
        == "line 1, column 1: syntax error at the end; expected a first line such as 'package example'"
    )


@pytest.mark.parametrize("rules, fix", [("violations[1]", "rename 'violations'"), ("deny[1]", "add it")])
def test_a_missing_rule(rules, fix):
    assert (
        mistake(Module(f"package t\n{rules}"))
        == f"line 1, column 1: the package has no rule 'violation'; {fix}"
    )
