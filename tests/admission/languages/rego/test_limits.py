"""A runaway rule ends in an error that names the limit. It is never undefined, so `not` cannot absorb it."""

import pytest

from admission.base.errors import LimitExceeded, PolicyError
from admission.base.limits import MIB, Deadline, Memory
from admission.languages.path_tracing import Tracer, request_at
from admission.languages.rego import Module, compile_modules

INPUT = {"text": "a" * 4_000_000, "items": list(range(5000))}
STRING = "a string went past the limit of 16,777,216 characters"
LIST = "a list or map went past the limit of 1,000,000 items"
DIGITS = "a number went past the limit of 1,000 digits"
MEMORY = "went past the memory limit"
TIME = "went past the time limit"
NESTING = "limit on nesting|limit of 256 levels"


def compiled(rules):
    return compile_modules([Module(f"package t\n{rules}")], version="v1").rule("t", "p")


def repeated(first, step, last="v", times=40):
    """`last`, after `step` has been applied to `v` so many times."""
    calls = "".join(f"v{number + 1} := f(v{number})\n" for number in range(times))
    return f"f(v) := {step}\np := {last} if {{\nv0 := {first}\n{calls}v := v{times}\n}}"


def doubling_calls(first, last="f30(1)"):
    return f"f0(v) := {first}\np := {last}\n" + "".join(f"f{n + 1}(v) := f{n}(f{n}(v))\n" for n in range(30))


def negated(term):
    return f"p if not q\nq := {term}"


RUNAWAYS = {
    "doubled by concat": (repeated('"ab"', 'concat("", [v, v])'), STRING),
    "doubled by sprintf": (repeated('"ab"', 'sprintf("%s%s", [v, v])'), STRING),
    "doubled by a template": (repeated('"ab"', '$"{v}{v}"'), STRING),
    "doubled by quoting": (repeated('"ab"', "json.marshal(v)"), STRING),
    "doubled by hex": (repeated('"ab"', "hex.encode(v)"), STRING),
    "squared by replace": (negated('replace(input.text, "a", input.text)'), STRING),
    "squared by a regex": (negated('regex.replace("aaaaaaaa", "a", input.text)'), STRING),
    "squared by replace_n": (negated('strings.replace_n({"a": input.text}, "aaaaaaaa")'), STRING),
    "squared by an indent": (
        negated('json.marshal_with_options(input.items, {"indent": input.text})'),
        STRING,
    ),
    "doubled array": (repeated("[1]", "array.concat(v, v)"), LIST),
    "flattened": (negated("array.flatten([input.items | input.items[_]])"), LIST),
    "split into characters": (negated('split(input.text, "")'), LIST),
    "huge range": (negated("numbers.range(0, 1e18)"), LIST),
    "huge network": (negated('net.cidr_expand("::/0")'), LIST),
    "squared number": (repeated("3", "v * v"), DIGITS),
    "squared fraction": (repeated("0.3", "v * v"), DIGITS),
    "huge shift": (negated("bits.lsh(1, 1e18)"), DIGITS),
    "huge exponent of an amount": (negated('units.parse("1e999999")'), DIGITS),
    "huge exponent in JSON": (negated('json.unmarshal("1e999999999")'), DIGITS),
    "long pattern": (negated('regex.match(input.text, "a")'), "regular expression went past the limit"),
    "large pattern on a long text": (negated('regex.match("(a?){1000}b", input.text)'), "640,000,000 steps"),
    "deep by calls": (doubling_calls("[v]", "f11(1)"), NESTING),
    "deep result": (doubling_calls("[v]", "f8([1])"), NESTING),
    "deep sets": (doubling_calls("{v}", "count(f12(1))"), NESTING),
    "deep JSON": (negated(f'json.unmarshal("{"[" * 5000}")'), NESTING),
    "deep YAML": (negated(f'yaml.unmarshal("{"[" * 300}{"]" * 300}")'), NESTING),
    "long chain of rules": (
        "p := r0\nr600 := 1\n" + "".join(f"r{n} := r{n + 1}\n" for n in range(600)),
        NESTING,
    ),
}
BUILDERS = {
    "nested loops that build": negated("[[a, b] | some a in input.items; some b in input.items]"),
    "a set from nested loops": "p contains [a, b] if { some a in input.items; some b in input.items }",
    "nested keys": "p[a][b] := 1 if { some a in input.items; some b in input.items }",
    "many ranges": negated("[numbers.range(1, 10000) | input.items[_]]"),
    "many copies": negated("[upper(input.text) | input.items[_]]"),
    "wide padding": negated('[sprintf("%999999d", [1]) | input.items[_]]'),
    "a tree of calls": "f0(v) := v\np := count(f40(1))\n" + "".join(f"f{n + 1}(v) := [f{n}(v), f{n}(v)]\n" for n in range(40)),
    "shared halves as the result": repeated("[1]", "[v, v]"),
    "shared halves in a set": repeated("[1]", "[v, v]", "count({v})"),
    "shared halves printed": repeated("[1]", "[v, v]", 'sprintf("%v", [v])'),
    "shared halves merged": repeated("{}", '{"a": v, "b": v}', "count(object.union(v, v))"),
    "shared text as the result": "p := [input.text | input.items[_]]",
    "a match at each character": negated('regex.find_n("a", input.text, -1)'),
}  # fmt: skip
SPINNERS = {
    "nested loops": "p if { some a in input.items; some b in input.items; some c in input.items; a + b + c < 0 }",
    "nested every": "p if every a in input.items { every b in input.items { every c in input.items { a + b + c >= 0 } } }",
    "doubling calls": doubling_calls("v"),
    "searches in a loop": 'p if { input.items[_]; input.items[_]; contains(input.text, "ab") }',
    "regexes in a loop": 'p if { input.items[_]; input.items[_]; regex.match("b", input.text) }',
    "shared halves compared": repeated("[1]", "[v, v]", "v == v"),
    "shared halves walked": repeated("[1]", "[v, v]", "[1 | walk(v, [_, 2])]"),
}


@pytest.mark.parametrize("rules, message", RUNAWAYS.values(), ids=list(RUNAWAYS))
def test_a_runaway_meets_a_limit(rules, message):
    with pytest.raises(LimitExceeded, match=message):
        compiled(rules)(INPUT, deadline=Deadline(120))


@pytest.mark.parametrize("rules", BUILDERS.values(), ids=list(BUILDERS))
def test_what_is_built_adds_up(rules):
    with pytest.raises(LimitExceeded, match=MEMORY):
        compiled(rules)(INPUT, deadline=Deadline(120, memory=Memory(MIB)))


@pytest.mark.parametrize("rules", SPINNERS.values(), ids=list(SPINNERS))
def test_endless_work_ends_with_the_deadline(rules):
    with pytest.raises(LimitExceeded, match=TIME):
        compiled(rules)(INPUT, deadline=Deadline(0.02))


def test_rules_that_share_a_deadline_share_its_memory():
    rule, deadline = compiled("p := count(numbers.range(1, 1000))"), Deadline(120, memory=Memory(MIB))
    with pytest.raises(LimitExceeded, match=MEMORY):
        for _ in range(100):
            assert rule({}, deadline=deadline) == 1000


TOO_LARGE = {
    "length": ("# " + "x" * 200_000, "limit of 200,000 characters"),
    "brackets": ("p := " + "[" * 10_000, "limit of 50 levels"),
    "parentheses": ("p := " + "(" * 10_000, "limit of 50 levels"),
    "comprehensions": ("p := " + "[1 | " * 10_000, "limit of 50 levels"),
    "every": ("p if " + "every x in [] { " * 10_000, "limit of 50 levels"),
    "templates": ("p := " + '$"{' * 1000 + '}"' * 1000, "limit of 50 levels"),
    "signs": ("p := " + "-" * 10_000, "limit of 50 levels"),
    "operators": ("p := 1" + " + 1" * 10_000, "chains too many operations"),
    "loops": ("p if input" + "[_]" * 19, "limit of 18"),
    "exponent": ("p := 1e999999999", DIGITS),
    "digits": ("p := " + "9" * 5000, DIGITS),
    "name": ("p" + ".a" * 5000 + " := 1", "limit of 50"),
    "many steps under many withs": ("p if [" + "input.a, " * 1000 + "]" + " with input as 1" * 1000, "limit of 100,000"),
    "backward order": ("p if {\n" + "".join(f"v{n} = v{n + 1}\n" for n in range(200)) + "v200 = 1 }", "limit of 100 rounds"),
}  # fmt: skip


@pytest.mark.parametrize("rules, message", TOO_LARGE.values(), ids=list(TOO_LARGE))
def test_a_module_past_a_limit_is_refused(rules, message):
    with pytest.raises(PolicyError, match=message):
        compiled(rules)


WITHIN = {
    "loops": ("p if [[1]]" + "[_]" * 2 + " with input as 1\nq if input" + "[_]" * 18, True),
    "a long body": ("p if {\n" + "input.items\n" * 2000 + "}", True),
    "many definitions": ("".join(f"p contains {n % 2}\n" for n in range(1000)), [0, 1]),
    "a long else": ("p := 0 if false\n" + "else := 0 if false\n" * 500 + "else := 1", 1),
    "unions that look like comprehensions": ("s := {1}\np := count(" + "[s | {count(" * 8 + "s" + ")}, 1]" * 8 + ")", 2),
}  # fmt: skip


@pytest.mark.parametrize("rules, value", WITHIN.values(), ids=list(WITHIN))
def test_a_large_module_within_the_limits_runs(rules, value):
    assert compiled(rules)(INPUT) == value


def test_a_rule_too_tangled_to_trace_reads_everything():
    tracer = Tracer()
    compiled(doubling_calls("[v]", "count(f30(input.object))")).trace(request_at(), tracer)
    assert tracer.paths().can_reveal(("object", "data", "password"))
