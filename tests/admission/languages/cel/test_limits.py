"""Runaway expressions end in an error that names the limit, and that `||` cannot absorb."""

import pytest

from admission.base.errors import LimitExceeded, PolicyError
from admission.base.limits import Deadline
from admission.languages.cel import STANDARD, to_json
from admission.languages.cel.grammar import MAX_NESTING

VARIABLES = {"text": "a" * 4_000_000, "items": list(range(5000)), "pod": {"a": {}}, "yes": True}
ENVIRONMENT = STANDARD.extend(variables=VARIABLES)
COST = "the expression went past the cost limit of 10,000,000"
STRING = "a string went past the limit of 16,777,216 characters"
LIST = "a list or map went past the limit of 1,000,000 items"


def repeated(first, step, last="v", times=40):
    """`last`, after `step` has been applied to `v` so many times."""
    return f"cel.bind(v, {first}, " + f"cel.bind(v, {step}, " * times + last + ")" * (times + 1)


RUNAWAYS = {
    "doubled string": (repeated("'ab'", "v + v"), STRING),
    "doubled bytes": (repeated("b'ab'", "v + v"), STRING),
    "doubled by join": (repeated("'ab'", "[v, v].join()"), STRING),
    "doubled by format": (repeated("'ab'", "'%s%s'.format([v, v])"), STRING),
    "doubled by quoting": (repeated(r"'\\'", "strings.quote(v)"), STRING),
    "grown by encoding": ("base64.encode(bytes(text + text + text + text))", STRING),
    "squared by replace": ("text.replace('a', text)", STRING),
    "squared by a regex": ("regex.replace(text, 'a', text)", STRING),
    "doubled list": (repeated("[1]", "v + v"), LIST),
    "flattened": ("items.map(n, items).flatten()", LIST),
    "split into characters": ("text.split('')", LIST),
    "huge range": ("lists.range(9223372036854775807)", LIST),
    "many ranges": ("items.map(n, lists.range(1000000).size())", COST),
    "nested loops": ("items.all(a, items.all(b, items.all(c, a + b + c >= 0)))", COST),
    "nested loops that build": ("items.map(a, items.map(b, b))", COST),
    "nested loops that fail": ("items.all(a, items.all(b, pod.missing))", COST),
    "searches in a loop": ("items.all(n, !text.contains('b'))", COST),
    "copies with no loop": ("[" + "text.upperAscii() == '', " * 500 + "]", COST),
    "comparisons with no loop": ("[" + "text == text, " * 500 + "]", COST),
    "regex in a loop": ("items.all(n, !text.matches('b'))", COST),
    "large regex on a long text": ("text.matches('(a?){1000}b')", COST),
    "a match at each character": ("text.findAll('a')", COST),
    "regexes that are costly to compile": (r"items.all(n, !'a'.matches('\\pL{50}' + string(n % 2)))", COST),
    "query read in a loop": ("cel.bind(u, url('/?' + text), items.all(n, size(u.getQuery()) > 0))", COST),
    "shared halves compared": (repeated("[1]", "[v, v]", "v == v"), COST),
    "shared halves formatted": (repeated("[text]", "[v, v]", "'%s'.format([v])"), COST),
}


@pytest.mark.parametrize("source, message", RUNAWAYS.values(), ids=list(RUNAWAYS))
def test_a_runaway_meets_a_limit(source, message):
    with pytest.raises(LimitExceeded, match=message):
        ENVIRONMENT.compile(f"({source}) == null || true")(VARIABLES)


def test_a_result_of_shared_halves_is_not_expanded():
    result = ENVIRONMENT.compile(repeated("[text]", "[v, v]"))(VARIABLES)
    with pytest.raises(LimitExceeded, match=COST):
        to_json(result)


def test_a_loop_ends_at_the_deadline():
    with pytest.raises(LimitExceeded, match="time limit of 0 s"):
        ENVIRONMENT.compile("items.all(n, n >= 0)")(VARIABLES, Deadline(0))


def test_a_backtracking_pattern_is_harmless():
    assert ENVIRONMENT.compile("text.substring(0, 100000).matches('^(a+)+b')")(VARIABLES) is False


def test_a_value_nested_by_evaluation_meets_the_depth_limit():
    source = repeated("1", "[[[[[[[[v]]]]]]]]", "v == v")
    with pytest.raises(LimitExceeded, match="nested past the limit of 256 levels"):
        ENVIRONMENT.compile(source)(VARIABLES)


NESTINGS = {  # name: (the text around each level, the innermost expression)
    "negation": ("!({})", "yes"),
    "sum": ("{} + 1", "items[1]"),
    "logic": ("(yes && {})", "yes"),
    "conditional": ("!yes ? 0 : {}", "1"),
    "call": ("dyn({})", "1"),
    "method": ("{}.trim()", "'a'"),
    "index": ("items[{}]", "0"),
    "optional": ("{}.?a", "pod"),
    "fallback": ("pod.?b.orValue({})", "1"),
    "macro": ("[1].all(n, {})", "yes"),
    "bind": ("cel.bind(v, {}, v)", "1"),
}


def nested(around, source, levels):
    for _ in range(levels):
        source = around.format(source)
    return source


@pytest.mark.parametrize("around, innermost", NESTINGS.values(), ids=list(NESTINGS))
def test_nesting_works_up_to_the_limit_and_is_refused_past_it(around, innermost):
    assert ENVIRONMENT.compile(nested(around, innermost, MAX_NESTING - 4))(VARIABLES) is not None
    with pytest.raises(PolicyError, match="nested past the limit"):
        ENVIRONMENT.compile(nested(around, innermost, MAX_NESTING + 1))


def test_a_long_chain_of_alternatives_is_not_nesting():
    assert ENVIRONMENT.compile(" || ".join(f"items[999] == {n}" for n in range(1000)))(VARIABLES) is True
