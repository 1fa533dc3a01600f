"""CEL, variables and patterns: loading raises only PolicyError, and running only a step's error."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from admission.base.errors import Abort, EvaluationError, PolicyError
from admission.base.limits import Deadline
from admission.cluster.door import Door
from admission.cluster.no_cluster import NoCluster
from admission.languages.cel import KUBERNETES, to_json
from admission.languages.cel.library import Overload
from admission.languages.jmespath.functions import FUNCTIONS
from admission.languages.jmespath.functions.registry import EXPRESSION, NUMBER, STRING, Types
from admission.policies.kyverno.conditions import compile_conditions
from admission.policies.kyverno.patterns import check_pattern, compile_pattern
from admission.policies.kyverno.variables import compile_template
from devtools.fuzz.choices import NUMBERS, TEXTS, Choices

SECONDS = 0.2

_CEL = KUBERNETES.extend(variables=["a", "b"])
_OVERLOADS = [one for group in (*_CEL.functions.values(), *_CEL.methods.values()) for one in group]
_CEL_LEAVES = (
    "a",
    "b",
    "null",
    "true",
    "1u",
    "18446744073709551615u",
    "b'\\xff'",
    "int",
    "r'''\\'''",
    "0x7f",
)
_CEL_FORMS = (
    *(f"(# {operator} #)" for operator in ["+", "-", "*", "/", "%", "<", "<=", "==", "!=", "&&", "||", "in"]),
    "!#", "-(#)", "(# ? # : #)", "#[#]", "#[?#]", "#.a", "#.?a", "has(#.a)", "[#, #]", "[?#]", "{#: #}",
    "{?#: #}", "#.all(a, #)", "#.exists_one(a, #)", "#.map(a, #, #)", "#.filter(b, #)", "#.exists(a, b, #)",
    "#.transformMap(a, b, #)", "#.transformMapEntry(a, b, #)", "#.sortBy(a, #)", "#.optMap(a, #)",
    "#.orValue(#)", "cel.bind(a, #, #)", "math.least(#, #)", "dyn(#)", "duration(#)", "timestamp(#)",
)  # fmt: skip
_JMESPATH_LEAVES = ("a", "b", "@", "request.object", '"a"', "'raw'", "*", "a.*")
_JMESPATH_FORMS = (
    *(f"(# {operator} #)" for operator in ["|", "||", "&&", "==", "!=", "<", ">="]),
    "!#", "#.a", "#[0]", "#[-1]", "#[]", "#[*].a", "#[?#]", "#[1:]", "#[::-1]", "#[::0]", "[#, #]", "{a: # }",
    "#.{{ # }}", "'{{ # }}'",
)  # fmt: skip
_TEMPLATES = (
    "{{ # }}",
    "{{ # }}",
    "{{ # }}",
    "x{{ # }}{{- # }}",
    "\\{{ # }}",
    "$(./../a){{ # }}",
    "$(<=/a/b)",
)
_OPERATORS = (
    "Equals", "NotEquals", "In", "AnyIn", "AllIn", "NotIn", "AnyNotIn", "AllNotIn", "GreaterThan",
    "LessThanOrEquals", "DurationGreaterThan",
)  # fmt: skip
_PATTERN_KEYS = ("a", "b", "(a)", "=(a)", "X(b)", "^(a)", "<(b)", "+(a)", "*", "metadata", "labels", "()")
_PATTERN_WORDS = (
    *TEXTS,
    "!a",
    ">1",
    "<=2Gi",
    ">1h",
    "1-5",
    "1!-5",
    "1Mi-1e999",
    "a | b",
    ">1 & <x",
    "!",
    ">",
)


def cel(data: bytes) -> None:
    choices = Choices(data)
    try:
        program = _CEL.compile(choices.damaged(_cel(choices, 3)), checked=not choices.rarely())
    except PolicyError:
        return
    with suppress(EvaluationError, Abort):
        to_json(program({"a": choices.json(), "b": choices.json()}, Deadline(SECONDS)))


def _cel(choices: Choices, depth: int, kind: object = object) -> str:
    """An expression that is likely to be of this kind."""
    if isinstance(kind, tuple):
        kind = choices.one_of(kind)
    if not choices.rarely():
        if kind is str:
            return json.dumps(choices.text(), ensure_ascii=False)
        if kind in (int, float):
            return str(choices.one_of([number for number in NUMBERS if type(number) is kind]))
    match choices.below(6 if depth else 2):
        case 0:
            return choices.one_of(_CEL_LEAVES)
        case 1:
            return json.dumps(choices.json(), ensure_ascii=False)
        case 2 if kind is object:
            return _filled(choices.one_of(_CEL_FORMS), lambda: _cel(choices, depth - 1))
    overload = choices.one_of(_returning(kind))
    arguments = [_cel(choices, depth - 1, wanted) for wanted in overload.params]
    receiver = f"({arguments.pop(0)})." if overload.member else ""
    return f"{receiver}{overload.name}({', '.join(arguments)})"


@cache
def _returning(kind: object) -> list[Overload]:
    return [overload for overload in _OVERLOADS if overload.returns is kind] or _OVERLOADS


def variables(data: bytes) -> None:
    choices = Choices(data)
    text = choices.damaged(_filled(choices.one_of(_TEMPLATES), lambda: _jmespath(choices, 2)))
    condition = {"key": choices.json(), "operator": choices.one_of(_OPERATORS), "value": choices.json()}
    scope = {"a": choices.json(), "b": choices.json(), "request": {"object": choices.json()}}
    door = Door(NoCluster(), Deadline(SECONDS))
    with suppress(PolicyError, EvaluationError, Abort):
        compile_template({"a": {"b": text}}).render(scope, door)
    with suppress(PolicyError, EvaluationError, Abort):
        conditions = compile_conditions([condition | {choices.one_of(("message", "key", "value")): text}])
        conditions.holds(scope, door)
        [str(outcome) for outcome in conditions.explain(scope, door)]


def _jmespath(choices: Choices, depth: int, types: Types | None = None) -> str:
    if types == EXPRESSION:
        return f"&{_jmespath(choices, depth)}"
    if types in (STRING, NUMBER) and not choices.rarely():
        return f"`{json.dumps(choices.text() if types == STRING else choices.one_of(NUMBERS))}`"
    match choices.below(6 if depth else 2):
        case 0:
            return choices.one_of(_JMESPATH_LEAVES)
        case 1:
            return f"`{json.dumps(choices.json())}`"
        case 2:
            return _filled(choices.one_of(_JMESPATH_FORMS), lambda: _jmespath(choices, depth - 1))
    function = FUNCTIONS[choices.one_of(sorted(FUNCTIONS))]
    arguments = (_jmespath(choices, depth - 1, wanted) for wanted in function.parameters)
    return f"{function.name}({', '.join(arguments)})"


def patterns(data: bytes) -> None:
    choices = Choices(data)
    pattern = {choices.one_of(_PATTERN_KEYS): choices.json(3, _PATTERN_WORDS, _PATTERN_KEYS)}
    with suppress(PolicyError):
        check_pattern(pattern)
    check = compile_pattern(pattern)  # one that is made of variables is never checked
    for value in (pattern, choices.changed(pattern), {"a": choices.json(3), "b": choices.json()}):
        with suppress(EvaluationError, Abort):
            if mismatch := check(value):
                assert mismatch.outcome in ("fail", "skip", "error")
                mismatch.cause()


def _filled(form: str, part: Callable[[], str]) -> str:
    first, *rest = form.split("#")
    return first + "".join(part() + tail for tail in rest)
