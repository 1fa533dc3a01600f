"""An author's text is data: it reaches no Python attribute or builtin, and no name in generated code."""

import builtins
import random
import re
import types

import pytest

from admission.base.errors import EvaluationError, LimitExceeded, PolicyError
from admission.languages.cel import STANDARD, LazyMap, to_json

VARIABLES = {"object": {"a": 1}, "lazy": LazyMap(["a"], len)}
ENVIRONMENT = STANDARD.extend(variables=VARIABLES)
VALUES = [
    "object", "lazy", "''", "'a'", "'%s'", "b'a'", "[]", "[1]", "['a', [1]]", "{true: 1}", "0", "(-1)", "9223372036854775807", "1u",
    "1.5", "(0.0 / 0.0)", "(1.0 / 0.0)", "true", "null", "int", "duration('1s')", "timestamp('0001-01-01T00:00:00Z')",
    "url('/a')", "ip('::1')", "cidr('::/0')", "quantity('1')", "semver('1.0.0')", "format.uuid()", "Object{a: 1}",
]  # fmt: skip
ATTRIBUTES = ["__class__", "__dict__", "__init__", "_compute", "fields", "items", "nanos", "real", "value"]


def evaluate(source):
    return ENVIRONMENT.compile(source)(VARIABLES)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", VALUES)
def test_no_value_has_python_attributes(value):
    for name in ATTRIBUTES:
        assert evaluate(f"optional.of({{'a': {value}}}).{name}.hasValue()") is False
        for read in (f".{name}", f"['{name}']", f"[dyn('{name}')]", f".?{name}.value()"):
            with pytest.raises(EvaluationError, match=r"no such key|unsupported index|optional.none"):
                evaluate(value + read)


@pytest.mark.parametrize(
    "source",
    [
        *("__import__('os')", "eval('1')", "open('a')", "len([])", "getattr(object, 'a')", "object.items()"),
        *("__builtins__", "variables", "meter", "misses", "deadline", "v1", "ABSENT", "True", "Meter{}"),
    ],
)
def test_no_python_name_is_known(source):
    with pytest.raises(PolicyError, match="there is no"):
        evaluate(source)


AS_DATA = {
    "quotes": (r"""'\'"); raise SystemExit # \n'""", "'\"); raise SystemExit # \n"),
    "Python's format fields": ("'{0.__class__} %s'.format(['{0}'])", "{0.__class__} {0}"),
    "generated names as variables": ("[2].map(meter, [3].map(variables, meter * variables + object.a))", [[7]]),
    "holes as strings": ("{'A': 'B'}.A + 'R'", "BR"),
    "Python's keywords as fields": ("Object{lambda: 1, class: 2}", {"lambda": 1, "class": 2}),
    "escaped fields": ("Object{x__dash__y: 1, __if__: 2, a__underscores__b: 3}", {"x-y": 1, "if": 2, "a__b": 3}),
}  # fmt: skip


@pytest.mark.parametrize("source, expected", AS_DATA.values(), ids=list(AS_DATA))
def test_text_stays_data(source, expected):
    assert to_json(evaluate(source)) == expected


def names_in(code):
    yield from (*code.co_names, *code.co_varnames, *code.co_cellvars, code.co_name)
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from names_in(inner)


def test_generated_code_has_no_authors_names_and_no_builtins():
    source = "cel.bind(mine1, object.mine2, [?mine1.?mine3].map(mine4, Object.mine5{mine6: 'mine7'}))"
    function = ENVIRONMENT.compile(source).__call__
    assert [name for name in (*names_in(function.__code__), *function.__globals__) if "mine" in name] == []
    assert function.__builtins__ == {}
    assert set(function.__globals__) & set(vars(builtins)) <= {
        "bool", "dict", "int", "isinstance", "len", "list", "str", "type",
    }  # fmt: skip


OPERATORS = [
    *(f"_ {symbol} _" for symbol in ("+", "-", "*", "/", "%", "<", "==", "in", "&&")),
    *("-_", "!_", "_[_]", "_[?_]", "has(_.a)", "{_: _}", "[?_]", "_.or(_)", "_.orValue(_)", "_.hasValue()"),
    *("_.all(k, v, _)", "_.sortBy(v, v)", "_.optMap(v, v)", "_.transformMapEntry(k, v, _)"),
]


def fits(value, param):
    kinds = param if isinstance(param, tuple) else (param,)
    return any(isinstance(evaluate(value), kind) for kind in kinds)


def calls(rng):
    """Every operator on any operands, and every function on awkward arguments of the types that it takes."""
    for form in OPERATORS * 40:
        yield re.sub("_", lambda _: rng.choice(VALUES), form)
    values, fitting = [*VALUES, "optional.none()"], {}
    for overloads in (*STANDARD.functions.values(), *STANDARD.methods.values()):
        for overload in overloads:
            for param in set(overload.params) - set(fitting):
                fitting[param] = [value for value in values if fits(value, param)]
            for _ in range(10):
                args = [rng.choice(fitting[param]) for param in overload.params]
                receiver = f"{args.pop(0)}." if overload.member else ""
                yield f"{receiver}{overload.name}({', '.join(args)})"


@pytest.mark.filterwarnings("error")
def test_no_python_exception_escapes():
    escaped = {}
    for source in set(calls(random.Random(0))):
        try:
            to_json(evaluate(source))
        except (EvaluationError, LimitExceeded):
            pass
        except Exception as error:
            escaped[source] = error
    assert escaped == {}
