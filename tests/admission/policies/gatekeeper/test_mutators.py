"""Assign, AssignMetadata, ModifySet and AssignImage."""

import copy

import pytest

from admission.kube.review import Phase
from admission.rule import Status
from tests.admission.policies.gatekeeper.rig import TO_PODS, assign, config, messages, mistake, mutator, send
from tests.support.engine import chain, pod, release_of

APP, LOG = {"name": "app", "image": "nginx:1.27", "args": ["-a"]}, {"name": "log", "image": "gcr.io/x/log"}
POD = pod(spec={"containers": [APP, LOG]}, labels={"team": "shop"})
EVERY, ARGS = "spec.containers[name: *]", "spec.containers[name: app].args"


def mutating(*documents, obj=POD, **request):
    before = copy.deepcopy(obj)
    decision = send(release_of(*documents), obj, phase=Phase.MUTATE, **request)
    assert obj == before
    return decision


def label(key, value, name="label", **spec):
    return assign(f"metadata.labels.{key}", value, name, kind="AssignMetadata", **spec)


def image(**parts):
    return mutator("AssignImage", "image", f"{EVERY}.image", parts)


def modify(operation, *values, location=ARGS, name="modify"):
    return mutator(
        "ModifySet", name, location, {"operation": operation, "values": {"fromList": list(values)}}
    )


def adding(path, value):
    return [{"op": "add", "path": path, "value": value}]


def images(*names):
    return [
        {"op": "replace", "path": f"/spec/containers/{i}/image", "value": name}
        for i, name in enumerate(names)
    ]


CHANGES = {  # name: (mutator, patch)
    "missing maps are made": (assign("spec.a.b", 1), adding("/spec/a", {"b": 1})),
    "one item": (assign("spec.containers[name: log].tty", True), adding("/spec/containers/1/tty", True)),
    "a missing item is made": (
        assign("spec.volumes[name: v].a", 1),
        adding("/spec/volumes", [{"name": "v", "a": 1}]),
    ),
    "a whole item": (
        assign("spec.volumes[name: v]", {"name": "v"}),
        adding("/spec/volumes", [{"name": "v"}]),
    ),
    "a numeric key": (assign("spec.ports[port: 80].a", 1), adding("/spec/ports", [{"port": 80, "a": 1}])),
    "a quoted key": (assign("spec.'a.b/c'", 1), adding("/spec/a.b~1c", 1)),
    "a glob makes no list": (assign("spec.initContainers[name: *].tty", True), []),
    "must exist": (assign("spec.volumes[name: v].a", 1, tests=[("spec.volumes", "MustExist")]), []),
    "must not exist": (
        assign(f"{EVERY}.args", [], tests=[(f"{EVERY}.args", "MustNotExist")]),
        adding("/spec/containers/1/args", []),
    ),
    "from metadata": (
        mutator("Assign", "a", "spec.a", {"assign": {"fromMetadata": {"field": "namespace"}}}),
        adding("/spec/a", "shop"),
    ),
    "a new label": (label('"a.b/c"', "x"), adding("/metadata/labels/a.b~1c", "x")),
    "a label is never replaced": (label("team", "x"), []),
    "merge": (modify("merge", "-a", "-b"), adding("/spec/containers/0/args/1", "-b")),
    "prune": (modify("prune", "-a"), [{"op": "remove", "path": "/spec/containers/0/args/0"}]),
    "prune makes nothing": (modify("prune", "x", location="spec.a.b"), []),
    "a domain": (
        image(assignDomain="r.example:5000"),
        images("r.example:5000/nginx:1.27", "r.example:5000/x/log"),
    ),
    "a path and a tag": (image(assignPath="a/b", assignTag=":2"), images("a/b:2", "gcr.io/a/b:2")),
    "another version": (assign("spec.a", 1, applyTo=[TO_PODS[0] | {"versions": ["v2"]}]), []),
    "another operation": (assign("spec.a", 1, applyTo=[TO_PODS[0] | {"operations": ["UPDATE"]}]), []),
    "another namespace": (assign("spec.a", 1, match={"excludedNamespaces": ["shop"]}), []),
    "only generated objects": (assign("spec.a", 1, match={"source": "Generated"}), []),
}


@pytest.mark.parametrize("document, patch", CHANGES.values(), ids=list(CHANGES))
def test_changes(document, patch):
    decision = mutating(document)
    assert (decision.allowed, decision.patch) == (True, patch)
    assert mutating(document, obj=decision.object).patch == []


def test_a_generated_name_is_matched_by_its_beginning():
    obj = pod("", generateName="web-")
    assert [
        bool(mutating(assign("spec.a", 1, match={"name": n}), obj=obj).patch) for n in ("web*", "web-")
    ] == [True, False]


def test_they_run_by_kind_and_then_by_name():
    decision = mutating(modify("merge", "-c", name="a"), assign(ARGS, ["-y"], "c"), assign(ARGS, ["-x"], "b"))
    assert decision.object["spec"]["containers"][0]["args"] == ["-y", "-c"]
    assert [result.title for result in decision.results] == ["b", "c", "a"]


def test_they_repeat_until_nothing_changes():
    on_label = assign(f"{EVERY}.tty", True, "a", match={"labelSelector": {"matchLabels": {"tier": "x"}}})
    sidecar = assign(
        "spec.containers[name: side].image",
        "side",
        "b",
        match={"labelSelector": {"matchLabels": {"tier": "x"}}},
    )
    decision = mutating(on_label, sidecar, label("tier", "x"))
    assert [one.get("tty") for one in decision.object["spec"]["containers"]] == [True] * 3
    assert [result.title for result in decision.results] == ["label", "a", "b", "a"]


def test_a_chains_order_and_modes_hold():
    steps = chain({"policy": "b"}, {"policy": "a"}, {"policy": "c", "mode": "audit"})
    decision = mutating(assign("spec.a", 1, "a"), assign("spec.a", 2, "b"), assign("spec.a", 3, "c"), steps)
    assert decision.patch == adding("/spec/a", 1)
    assert [result.title for result in decision.results] == ["b", "a", "c"]


def test_config_excludes_a_namespace_from_mutation():
    excluded = config({"excludedNamespaces": ["shop"], "processes": ["mutation-webhook"]})
    assert mutating(assign("spec.a", 1), excluded).patch == []


def test_an_object_of_another_shape_is_an_error():
    assert mutating(assign("spec.containers.a", 1)).results[0].status is Status.ERROR


def endless(**spec):
    """One adds an item named a, and the other renames it."""
    return assign("spec.items[name: a].x", 1, "add", **spec), assign(
        "spec.items[x: 1].name", "b", "rename", match={"name": "web"}
    )


def test_mutators_that_never_settle_are_refused():
    assert "the mutators never settle, as Assign/add, Assign/rename changed" in mistake(*endless())
    decision = mutating(*endless(match={"namespaces": ["shop"]}))
    assert messages(decision) == [
        "the mutators never settle, as add, rename changed the object in every round"
    ]
    assert (decision.allowed, decision.patch) == (False, [])


def test_a_mutator_that_is_off_conflicts_with_none():
    assert release_of(*endless(), chain({"policy": "add", "mode": "off"})).steps


MISTAKES = {
    "the path cannot be read from character 6 on": [assign("spec.containers[name].a", 1)],
    "Assign cannot change metadata": [assign("metadata.name", "a")],
    "this would change name": [assign("spec.containers[name: a].name", "b")],
    "cannot end in a list's items": [assign(EVERY, {})],
    "must be the whole item, with name: a": [assign("spec.containers[name: a]", {"name": "b"})],
    "does not lead to the location": [assign("spec.a", 1, tests=[("spec.b", "MustExist")])],
    "can never both hold": [assign("spec.a", 1, tests=[("spec", "MustNotExist"), ("spec.a", "MustExist")])],
    "exactly one of value, fromMetadata and externalData": [assign("spec.a", None)],
    "applyTo: this is empty": [assign("spec.a", 1, applyTo=[])],
    "sets only a label or an annotation": [label("a.b", "x")],
    "value: this is not text": [label("a", 1)],
    "not a valid assignTag": [image(assignTag="latest")],
    "give assignDomain too": [image(assignPath="gcr.io/a")],
    "takes spec.a for a map, and Assign/b takes it for a list of maps": [
        assign("spec.a.b", 1, "a"),
        assign("spec.a[name: x].b", 1, "b"),
    ],
}


@pytest.mark.parametrize("words, documents", MISTAKES.items(), ids=list(MISTAKES))
def test_mistakes(words, documents):
    assert words in mistake(*documents)
