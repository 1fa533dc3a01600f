"""Generated expressions give the same value here and in cel-expr-python, or an error in both.

The generator is typed, so that most expressions have a value. Now and then it hides a wrong type behind `dyn`.
"""

import random
import re

import pytest
from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_encoders, ext_math, ext_optional, ext_strings

from admission.base.errors import EvaluationError
from admission.languages.cel import STANDARD

OBJECT = {
    "n": 7, "big": 2**62, "x": 2.5, "s": "nginx:1.27", "on": True, "none": None, "ns": [3, 1, 2], "ss": ["a", "bc"],
    "m": {"a": 1, "b": -2}, "items": [{"n": 1, "s": "a"}, {"n": 0}, {"s": ""}],
}  # fmt: skip

# For each type: its leaves, then its compound forms. `<type>` is a hole, and `<type+v>` may use the int `v` too.
GRAMMAR = {
    "int": (
        ["0", "1", "2", "(-3)", "9223372036854775807", "(-9223372036854775808)", "o.n", "o.big", "o.m.b"],
        [
            "(<int> + <int>)", "(<int> - <int>)", "(<int> * <int>)", "(<int> / <int>)", "(<int> % <int>)", "(-<int>)",
            "size(<str>)", "<ints>.size()", "size(<map>)", "size(<bytes>)", "<ints>[<int>]", "<ints>[0]", "<map>[<str>]",
            "<map>.a", "int(<uint>)", "int(string(<int>))", "<opt>.orValue(<int>)", "<opt>.value()", "math.abs(<int>)",
            "math.greatest(<int>, <int>)", "math.bitXor(<int>, <int>)", "(<bool> ? <int> : <int>)",
            "cel.bind(v, <int>, <int+v>)", "<time>.getDayOfYear()", "<time>.getHours('-05:30')", "<span>.getMinutes()",
        ],
    ),
    "uint": (
        ["0u", "1u", "7u", "18446744073709551615u"],
        ["(<uint> + <uint>)", "(<uint> - <uint>)", "(<uint> * <uint>)", "(<uint> / <uint>)", "(<uint> % <uint>)", "uint(<int>)"],
    ),
    "double": (
        ["0.5", "1.0", "(-2.5)", "7.0", "1e100", "o.x"],
        [
            "(<double> + <double>)", "(<double> - <double>)", "(<double> * 3.0)", "(<double> / 4.0)", "(-<double>)",
            "double(<int>)", "double(<uint>)", "math.round(<double>)", "math.floor(<double>)",
        ],
    ),
    "str": (
        ["''", "'a'", "'b'", "' A:b '", "'é😀'", r"'\n'", "o.s", "o.ss[1]"],
        [
            "(<str> + <str>)", "string(<int>)", "string(<uint>)", "string(<bytes>)", "<str>.lowerAscii()", "<str>.upperAscii()",
            "<str>.trim()", "<str>.replace('a', <str>)", "<strs>.join(<str>)", "<strs>[0]", "<str>.charAt(0)",
            "base64.encode(<bytes>)", "(<bool> ? <str> : <str>)",
        ],
    ),
    "bytes": (["b''", "b'a'", r"b'\xff'"], ["(<bytes> + <bytes>)", "bytes(<str>)"]),
    "bool": (
        ["true", "false", "o.on", "o.missing", "has(o.n)", "has(o.missing)", "(o.none == null)"],
        [
            "(<bool> && <bool>)", "(<bool> || <bool>)", "(<bool> || <bool> && <bool> || <bool>)", "(!<bool>)",
            "(<bool> ? <bool> : <bool>)", "(<int> < <int>)", "(<int> >= <int>)", "(<int> == <int>)", "(<str> <= <str>)",
            "(<double> > <double>)", "(<time> < <time>)", "(<span> >= <span>)", "(dyn(<int>) < <uint>)", "(dyn(2) <= <double>)",
            "(dyn(<any>) == <any>)", "(dyn(<any>) != <any>)", "(type(<any>) == type(<any>))", "(<ints> == <ints>)",
            "(<int> in <ints>)", "(<str> in <strs>)", "(<str> in <map>)", "(dyn(<any>) in [1, 'a', true])", "has(<map>.a)",
            "<str>.contains(<str>)", "<str>.startsWith(<str>)", "<str>.endsWith(<str>)", "<str>.matches('^[a-z]+(:|$)')",
            "<ints>.all(v, <bool+v>)", "<ints>.exists(v, <bool+v>)", "<ints>.exists_one(v, <bool+v>)", "<opt>.hasValue()",
            "o.items.all(i, i.n < <int>)", "o.items.exists(i, i.s == <str>)", "<map>.exists(k, k == <str>)",
        ],
    ),
    "ints": (
        ["[1]", "[0, 1, 2]", "o.ns"],
        [
            "[<int>, <int>]", "[?<opt>.or(optional.none()), <int>]", "(<ints> + <ints>)", "<ints>.map(v, <int+v>)", "<ints>.filter(v, <bool+v>)",
            "<ints>.map(v, <bool+v>, <int+v>)",
        ],
    ),
    "strs": (["['a', 'b']", "o.ss"], ["[<str>, <str>]", "(<str> + 'x').split(':')", "<ints>.map(v, <str+v>)"]),
    "map": (["{'a': 1}", "o.m"], ["{<str> + '': <int>}", "{'a': <int>, 'b': <int>}", "{?'a': <opt>.or(optional.none()), 'c': <int>}"]),
    "opt": (
        ["optional.of(1)", "o.?n", "o.?missing", "o.?missing.?deeper", "o.?m.b"],
        [
            "<map>[?<str>]", "<map>.?a", "<ints>[?<int>]", "optional.ofNonZeroValue(<int>)", "<opt>.or(<opt>)",
            "<opt>.optMap(v, <int+v>)", "<opt>.optFlatMap(v, <opt+v>)",
        ],
    ),
    "time": (["timestamp('2024-02-29T23:30:00Z')", "timestamp('1969-12-31T23:59:59.5+02:00')"], ["(<time> + <span>)", "(<time> - <span>)"]),
    "span": (["duration('90m')", "duration('-1.5s')"], ["(<span> + <span>)", "(<time> - <time>)"]),
}  # fmt: skip
PLAIN = ("bool", "int", "uint", "double", "str", "bytes", "ints", "strs", "map")
OPERAND = re.compile(r"<(\w+)(\+v)?>")

OURS = STANDARD.extend(variables=["o"])
PEER = cel.NewEnv(
    variables={"o": cel.Type.DYN},
    extensions=[
        ext_bindings.ExtBindings(),
        ext_encoders.ExtEncoders(),
        ext_math.ExtMath(),
        ext_optional.ExtOptional(),
        ext_strings.ExtStrings(),
    ],
)


def generate(rng, kind, depth, bound=False):
    if kind == "any":
        kind = rng.choice(PLAIN)
    elif kind in ("int", "bool", "str") and rng.random() < 0.02:
        return f"dyn({generate(rng, rng.choice(['bool', 'str', 'bytes']), 0)})"
    leaves, forms = GRAMMAR[kind]
    if depth == 0 or rng.random() < 0.15:
        return "v" if bound and kind == "int" and rng.random() < 0.6 else rng.choice(leaves)
    return OPERAND.sub(
        lambda hole: generate(rng, hole[1], depth - 1, bound or bool(hole[2])), rng.choice(forms)
    )


def our_answer(expression):
    try:
        return OURS.compile(expression)({"o": OBJECT})
    except EvaluationError:
        return "an error"


def peer_answer(expression):
    result = PEER.compile(expression).eval(data={"o": OBJECT})
    return "an error" if result.type() == cel.Type.ERROR else result.plain_value()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(10))
def test_we_agree_with_the_peer(seed):
    rng = random.Random(seed)
    operands = [generate(rng, rng.choice(["bool", "int", "any"]), rng.randint(1, 4)) for _ in range(300)]
    expressions = [
        f"cel.bind(r, dyn({each}), [r, type(r) == uint, type(r) == bool, type(r) == double])"
        for each in operands
    ]
    ours = {each: our_answer(each) for each in expressions}
    assert [
        (each, answer, peer_answer(each)) for each, answer in ours.items() if answer != peer_answer(each)
    ] == []
    assert 0.05 < list(ours.values()).count("an error") / len(ours) < 0.5
