"""What a rule asks of its host: lazy data, the time and functions. Authors' text reaches nothing else."""

import copy
import re
import types

import pytest

from admission.base.errors import EvaluationError, LookupFailed
from admission.languages.rego import UNDEFINED, LazyObject, Module, compile_modules


def program(rules):
    return compile_modules([Module(f"package t\n{rules}", ("rego",))], version="v1", functions={"ask": 1})


def value(rules, input=None, data=None, host=None):
    return program(rules).rule("t", "p")(input, data, host=host)


class Store(LazyObject):
    """Two lazy levels, which copy what is kept into `kept`."""

    def __init__(self, objects, kept, name=None):
        self.objects, self.kept, self.name = objects, kept, name

    def child(self, key):
        return self.children().get(key, UNDEFINED)

    def children(self):
        if self.name == "down":
            raise LookupFailed("no answer")
        return (
            self.objects
            if self.name
            else {name: Store(one, self.kept, name) for name, one in self.objects.items()}
        )

    def keep(self, key):
        kept = self.kept.setdefault(self.name or key, {})
        if self.name:
            kept[key] = self.objects[key]


OBJECTS = {"a": {"x": {"host": 1}, "y": {"host": 2}}, "b": {"z": {"host": 1}}, "c": {"w": {"host": 3}}}
READS = {
    "p contains n if data.store[_][n].host == 1": (["x", "z"], "xz"),
    "p contains n if { one := data.store[_][n]; one.host == 3 }": (["w"], "w"),
    "p := [n | data.store[_][n].host < 3]": (["x", "y", "z"], "xyz"),
    "p := data.store.a.y.host": (2, "y"),
    "p if not data.store.a.x": (UNDEFINED, "x"),
    "p if not data.store.a.none": (True, ""),
    "p := count(data.store.a)": (2, "xy"),
    "p if { every one in data.store.a { one.host } }": (True, "xy"),
    "import data.store\np := object.keys(store)": (["a", "b", "c"], "wxyz"),
    "p := n if { n := count(data.store.b) with data.store.b.v as 1 }": (2, "wxyz"),
    "p := n if { n := count(data.store) with data.store as {} }": (0, ""),
}


@pytest.mark.parametrize("rules", READS)
def test_what_is_kept_is_little_and_gives_the_same_result(rules):
    wanted, names = READS[rules]
    kept = {}
    assert value(rules, data={"store": Store(OBJECTS, kept)}) == wanted
    assert "".join(sorted(name for objects in kept.values() for name in objects)) == names
    assert value(rules, data={"store": kept}) == wanted


@pytest.mark.parametrize(
    "rules",
    [
        "p if not data.store.down.x",
        "p := [x | data.store[_][x]]",
        "p := object.get(data.store, `a`, 1)",
        "default p := 1\np := count(data.store.down)",
        'p := $"{data.store.down.x}"',
        "p if not ask(1)",
    ],
)
def test_a_failed_lookup_is_never_undefined(rules):
    store = Store({"down": {}}, {})
    with pytest.raises(LookupFailed):
        value(rules, data={"store": store}, host={"ask": lambda _: store.child("down").children()})


def test_the_host_is_asked_each_question_once_and_in_plain_json():
    asked = []
    host = {
        "ask": lambda question: asked.append(question) or len(asked),
        "time.now_ns": iter([5, 6]).__next__,
    }
    rules = "p := [ask({2, 1.0}), ask({1, 2}), ask(true), time.now_ns(), q]\nq := n if n := time.now_ns() with input as 1"
    assert value(rules, host=host) == [1, 1, 2, 5, 5]
    assert asked == [[1, 2], True]


def test_a_function_that_the_host_lacks_is_an_error():
    with pytest.raises(EvaluationError, match="ask is not available here"):
        value("p if not ask(1)")


def test_a_program_says_what_it_uses():
    found = program('p if { data.inventory.namespace[_][input.a].Pod; ask("DELETE"); time.now_ns() > 1 }')
    assert found.data_paths == {("inventory", "namespace", "*", "*", "Pod")}
    assert found.calls == {"ask", "time.now_ns"}
    assert found.strings == {"DELETE": 1}


def test_a_conflict_names_its_line_and_no_value():
    with pytest.raises(EvaluationError) as caught:
        value("p := input.a\np := input.b", {"a": "hunter2", "b": "swordfish"})
    assert (
        str(caught.value)
        == "rego, line 3: conflict: data.t.p has more than one value; make the conditions exclude each other"
    )


def test_the_input_and_the_constants_never_change():
    given = {"a": {"b": [2, 1]}}
    before = copy.deepcopy(given)
    rule = program(
        'c := {"k": [1]}\nq := x if x := input with input.a.c as 1\n'
        'p := [c, q, sort(input.a.b), object.union(input, {"a": {"d": 1}}), json.patch(input, [{"op": "remove", "path": "a/b/0"}])]'
    ).rule("t", "p")
    rule(given)[0]["k"].append(2)
    assert given == before
    assert rule(given)[0] == {"k": [1]}


@pytest.mark.parametrize("term", ["input", "`a`", "[1]", "{1}", "1.5", "null", "data.store"])
def test_no_value_has_python_attributes(term):
    rules = f'p contains v[name] if {{ v := {term}; some name in ["__class__", "items", "text", "value", "child"] }}'
    assert value(rules, {}, {"store": Store({}, {})}) == []


def test_no_name_of_an_author_is_a_name_in_python():
    found = program(
        "mine(meter) := context if context := meter.mine_too\np := [mine(type) | some type in input]"
    )
    assert found.rule("t", "p")([{"mine_too": 1}]) == [1]
    functions = [
        one
        for one in next(iter(found.code.values())).__globals__.values()
        if isinstance(one, types.FunctionType)
    ]
    generated = [one.__code__ for one in functions if one.__code__.co_filename == "<rego>"]
    assert len(generated) == 3
    assert not [
        name
        for code in generated
        for name in (code.co_name, *code.co_names, *code.co_varnames)
        if re.search("mine", name)
    ]
