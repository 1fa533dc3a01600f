"""Rego: compiling raises only PolicyError, running only a step's error, and tracing nothing."""

import json
import re
from contextlib import suppress

import orjson

from admission.base.errors import Abort, EvaluationError, PolicyError
from admission.base.limits import Deadline
from admission.languages.path_tracing import Tracer, request_at
from admission.languages.rego import UNDEFINED, Module, compile_modules
from admission.languages.rego.builtins import BUILTINS
from admission.languages.rego.values import Set
from devtools.fuzz.choices import NUMBERS, Choices
from devtools.fuzz.expressions import SECONDS

_NAMES = sorted(name for name in BUILTINS if not name.startswith("internal."))
_LEAVES = ("input", "x", "y", "input[_]", "input[x]", "q", "data.a", "set()", "1e999", "-0.0", "`\\`", "_")
_TERMS = (
    *(f"(# {operator} #)" for operator in ["+", "-", "*", "/", "%", "<", "==", "!=", "|", "&", "in"]),
    "[#, #]", "{#, #}", "{#: #}", "input[#]", "q[#]", "[#][#]", "{#: #}.a", "f(#)", "(#, # in #)", "-#",
    "[# | @]", "{# | @}", "{#: # | @}", "[# | #, #]", '$"a{#}\\{"', "$`{#}`",
)  # fmt: skip
_EXPRESSIONS = (
    "#", "# = #", "z := #", "[z, w] := #", "not #", "not # = #", "some z", "some z in #", "some k, [z] in #",
    "every k, z in # { @ }", "@ with input as #", "@ with data.a.b as #", "@ with f as #", "@ with q as #",
    "@ with count as f", "walk(#, [z, w])", "print(#)", "@; @", "@\n@",
)  # fmt: skip
_RULES = (
    "p := # if { ^; @ }", "p contains # if { ^; @ }", "p[#] := # if { ^; @ }", "p[#].a contains # if { ^ }",
    "p := # if { ^; @ } else := # if { ^ }", "default p := 1\np if { ^; @ }", "p[#] { ^ } { ^; @ }",
    "p.a := 1\np[#] := # if { ^ }", "g(x, [y]) := #\np := g(input, input)",
)  # fmt: skip
_START = "package t\nimport future.keywords\nq contains 1\nf(a) := a\n"
_WORDS = (
    *"{}[]().,;:|=-_ \n",
    *("p", "x", "1", '"a"', ":=", '$"', '"', "`", "#", " if ", " else ", " not ", " some ", " in ", " with "),
    *(" as ", " every ", " contains ", "default ", "import ", "data", "input"),
)


def rego(data: bytes) -> None:
    choices = Choices(data)
    if choices.rarely():
        rule = "".join(choices.joined(_WORDS) for _ in range(4))
    else:
        rule = choices.damaged(_form(choices, choices.one_of(_RULES), 2))
    module = Module(_START + rule)
    try:
        compiled = compile_modules([module], version="v1" if choices.rarely() else "v0").rule("t", "p")
    except PolicyError:
        return
    compiled.trace(request_at(), Tracer())
    with suppress(EvaluationError, Abort):
        value = compiled([choices.json(), choices.json()], {"a": choices.json()}, Deadline(SECONDS))
        if value is not UNDEFINED:
            orjson.dumps(value)


def _form(choices: Choices, form: str, depth: int) -> str:
    """`#` is a term, `@` an expression, and `^` gives `x` and `y` their values."""
    filled = re.sub("[#@]", lambda hole: (_term if hole[0] == "#" else _expression)(choices, depth), form)
    return filled.replace("^", "some x, y in input")


def _expression(choices: Choices, depth: int) -> str:
    return _form(choices, choices.one_of(_EXPRESSIONS), depth - 1) if depth > 0 else "true"


def _term(choices: Choices, depth: int, types: frozenset[type] = frozenset()) -> str:
    """One that is likely to have one of these types."""
    if types and not choices.rarely():
        kind = choices.one_of(sorted(types, key=str))
        items = [json.dumps(choices.json(1)) for _ in range(choices.below(3))]
        if kind is str:
            return json.dumps(choices.text())
        if kind is list or kind is Set:
            return f"[{', '.join(items)}]" if kind is list else f"{{{', '.join([*items, '1'])}}}"
        if kind is dict:
            return json.dumps({choices.text(): choices.json()})
        return str(choices.one_of(NUMBERS))
    match choices.below(6 if depth > 0 else 2):
        case 0:
            return choices.one_of(_LEAVES)
        case 1:
            return json.dumps(choices.json())
        case 2:
            return _form(choices, choices.one_of(_TERMS), depth - 1)
    builtin = BUILTINS[choices.one_of(_NAMES)]
    return f"{builtin.name}({', '.join(_term(choices, depth - 1, wanted) for wanted in builtin.types)})"
