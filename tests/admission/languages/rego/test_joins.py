"""An index shortens a loop over `data`, and never changes a value."""

import pytest

from admission.languages.rego import UNDEFINED, LazyObject, Module, compile_modules

OBJECTS = {
    "a": {"hosts": ["x", "y"], "port": 1, "labels": {"k": "x"}},
    "b": {"hosts": ["Y"], "port": 1.0, "labels": {"k": "z"}},
    "c": {"hosts": ["z", "x", "x"], "port": True, "labels": {}},
    "d": {"hosts": "x"},
}
INPUTS = [{"hosts": hosts, "port": 1, "labels": {"k": "x"}} for hosts in (["x"], ["z", "y"], [], ["y", "x"])]
HELPERS = """
joined(one) := concat(",", sort(one.hosts))
only(one) := one.hosts[_]
shifted(one) := one.port + count(input.hosts)
"""
BODIES = {  # name: (body that sets `n`, whether it gets an index)
    "a value from above": ("h := input.hosts[_]; data.store[n].hosts[_] == h", True),
    "a value from below": ("o := data.store[n]; lower(o.hosts[_]) = input.hosts[_]", True),
    "numbers": ("input.port == data.store[n].port", True),
    "maps": ("data.store[n].labels == input.labels", True),
    "a function": ("j := joined(input); o := data.store[n]; not n == input.hosts[0]; joined(o) == j", True),
    "positions": ("data.store[k].hosts[i] == input.hosts[j]; n := [k, i, j]", True),
    "a key twice": ("data.store[n].labels[k] == input.labels[k]", False),
    "a function of the input": ("shifted(data.store[n]) == input.port + 1", False),
    "a conflict that is passed over": ("o := data.store[n]; count(o.hosts) <= input.port; lower(only(o)) == input.hosts[_]", False),
    "not equal": ("data.store[n].port != input.port", False),
    "negated": ("o := data.store[n]; not o.port == input.port", False),
    "kept as a value": ("o := data.store[k]; same := o.port == input.port; n := [k, same]", False),
    "other data": ("n := q with data.store.e as {`port`: 1}", False),
}  # fmt: skip


class Store(LazyObject):
    def __init__(self):
        self.indexes, self.loops = {}, 0

    def child(self, key):
        return OBJECTS.get(key, UNDEFINED)

    def children(self):
        self.loops += 1
        return OBJECTS

    def keep(self, key):
        pass

    def memo(self):
        return self.indexes


@pytest.mark.parametrize("body, is_indexed", BODIES.values(), ids=list(BODIES))
def test_the_value_is_that_of_the_whole_loop(body, is_indexed):
    text = f"package t\n{HELPERS}q contains n if data.store[n].port == input.port\np := [n | {body}]"
    rule, store = compile_modules([Module(text)], version="v1").rule("t", "p"), Store()
    wanted = [rule(given, {"store": OBJECTS}) for given in INPUTS]
    assert any(wanted)
    assert [rule(given, {"store": store}) for given in INPUTS] == wanted
    store.loops = 0
    rule(INPUTS[0], {"store": store})
    assert (store.loops == 0) is is_indexed
