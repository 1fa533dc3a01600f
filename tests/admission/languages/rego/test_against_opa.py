"""What OPA's own cases leave out: the older syntax, negation, and the exact text of values."""

import json

import pytest

from admission.languages.rego import Module, compile_modules

INPUT = {"n": 1, "f": 0.1, "s": "a", "no": False, "object": {"z": 1, "a": {"y": 1, "b": 2}}, "empty": {}}
INPUT["twice"] = [{"a": 1}, {"a": 2}, {"a": 1}]

TERMS = [
    "[1 / 3, 2 / 3, 1 / 3 * 3, 0.1 + 0.2, input.f * 3, 10 / 4, 1 / 100000, 1000000.5 + 1, 1e3, 1e3 + 0, 1.50]",
    "[input.f == 0.1, {input.f, 0.1}, 1 == 1.0, count({1, true, 0, false}), input.n == input.no, -7 % 2]",
    '[round(2.5), round(-2.5), abs(-1.50), floor(-1.5), format_int(-3.9, 2), to_number("1e3"), sum([0.1, 0.2])]',
    'to_number("12e45678")',
    'sort([{1}, {"a": 1}, [1], "a", 1, true, null, input.f])',
    '{"b": 1, "a": set(), 1: null, [1]: "é\\u0001<\\"\\u00a0😀"}',
    "[[k | input.object[k]], [path | walk(input.object, [path, _])], [x | {3, 1, 2}[x]]]",
    'sprintf("%v %v %v %d %s %f %.2f %5d|%-5s|%05d %q %x %t %v", [1.0, 1e21, 2e6, 1.5, 1, 2, 0.125, 4, "a", -3, "b\\n", 255, true, null])',
    '[sprintf("%v %v", [1]), sprintf("%v", [1, "a", [2], 2.5]), sprintf("%[2]v %[1]T %[9]d 100%% %", ["a", 1])]',
    'sprintf("%*d|%+d|%#x|%o|%c|%U|%e|%.1s|%#v|%8.3f", [4, 1, 2, 255, 8, 65, 65, 1234.5, "ab", "q", 3.14159])',
    '[json.marshal({"a": {1.0, "<"}, 1: 1e3}), yaml.marshal({"a": [1, {"b": "1"}], "c": "x\\ny"}), json.is_valid("{"), yaml.is_valid("a: [")]',
    '[units.parse("1m"), units.parse("1.5Ki"), units.parse_bytes("1.5KB"), time.parse_duration_ns("1.5d")]',
    '[semver.compare("22.04.1", "v22.4.1"), semver.is_valid("1.2"), lower("İÉ"), upper("ß"), trim_space("\\u00a0a\\u001f")]',
    '[regex.split("", "ab"), regex.split("a*", "baab"), regex.find_n("a*", "baab", -1), regex.replace("ab", "(?P<n>a)", "${n}$1x$$")]',
    'graph.reachable({"a": ["b", "x"], "b": {"a"}, "c": []}, ["a"])',
    'graph.reachable_paths({"a": ["b", "c"], "b": ["d"], "c": ["d"], "d": []}, ["a"])',
    '[all([]), any([false, true]), re_match("a", "ba"), set_diff({1, 2}, {1}), cast_array({2, 1}), net.cidr_overlap("10.0.0.0/8", "10.1.1.1")]',
    '[net.cidr_contains("10.0.0.0/8", "::ffff:10.0.0.1"), net.cidr_contains("::/0", "10.0.0.1"), net.cidr_is_valid("10.0.0.1")]',
    'time.format([1700000000120000000, "Europe/Oslo", "Monday Jan _2 3:4:5 pm .000 .999 Z0700 -07 MST 002"])',
]
NEGATED = [
    "is_one(input.none)", "input.none == 1", "input.none != 1", "input.none = input.other", "input.empty[input.none]",
    "count(input.none) == 1", "count(input.n) == 1", "count(input.n, 1)", "[input.none] == [1]", "input.no",
    'startswith(input.n, "a")', "input.n + input.s", "never == 1", "is_one(never)", "input.none in [1]",
    "is_one(input.n) with input as {}",
]  # fmt: skip
MODULES = [
    *(f"p = {term}" for term in TERMS),
    *(
        f"import future.keywords.in\nis_one(x) {{ x == 1 }}\nnever = input.none\np {{ not {one} }}"
        for one in NEGATED
    ),
    'p["a"]\np[x] { x := 1 } { x := 2 }',
    "p.a { true }",
    "p.a[x] { x := 1 }",
    "import future.keywords\np[x] if x := 1",
    "import future.keywords.every\np { every x in input.n { x } }",
    "import future.keywords.not\nis_one(x) { x == 1 }\np { not is_one(input.none) }",
    'f(1)\nf(x) = false { x == 2 }\ng("a", _) = 1\np = [f(1), f(2), g("a", 0)]',
    "p = 1 { input.none } else = 2 { input.no } else = 3",
    "default p = false\np { input.none }",
    "contains(list, x) { list[_] == x }\nin = 1\nif = 2\np = [contains([1], 1), in, if]",
    "p = x {\n x := 3\n - 1\n [1]\n}",
    "p = [{1} | {2}]\nq = 1",
    'p = [[{1, 2} - {2} | {3}], {{1} & {1} | {2}}, {"a": {1} & {1} | {2}}, {x + 1: 2 | x := 1}]',
    "p = [x, y] { x > 0; x = y - 1; [1, y] = [z, 2] }",
    "p = [names | names := [n | input.object[k][n]]; input.object[k]]",
    "p { input := 1; input == 1 }",
    "import input.object as o\np = o.a.b # note\r\n\r\nq {\r\n\ttrue\r\n}",
    "s[c] { c := input.twice[_] }\nt[c.a] { s[c] }\np = [s, t, count(s), [c | s[c]], {c | s[c]}, s[{`a`: 1}]]",
    "s[c] { c := input.twice[_] }\nt[c] { s[c] }\np = x { x := t with s as {2} }",
    "f() = 1\np = f",
    'p { trace("a"); print(input.none) }',
]


@pytest.fixture(scope="module")
def opas_answers(opa, tmp_path_factory):
    folder = tmp_path_factory.mktemp("modules")
    for number in range(len(MODULES)):
        (folder / f"{number}.rego").write_text(module(number))
    query = "{name: text | text := data[name].text}"
    done = opa(
        "eval",
        "--v0-compatible",
        "--format=raw",
        "--stdin-input",
        f"--data={folder}",
        query,
        input=json.dumps(INPUT),
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def module(number):
    return f'package m{number}\n{MODULES[number]}\ntext = sprintf("%v", [[value | value := p]])'


@pytest.mark.parametrize("number", range(len(MODULES)), ids=[rules[-50:] for rules in MODULES])
def test_the_value_is_opas(number, opas_answers):
    rule = compile_modules([Module(module(number))], version="v0").rule(f"m{number}", "text")
    assert rule(INPUT) == opas_answers[f"m{number}"]
