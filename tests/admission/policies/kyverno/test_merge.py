import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from admission.base.errors import EvaluationError
from admission.documents.yaml import load_value
from admission.kube.patch import apply_patch, derive_patch
from admission.policies.kyverno.merge import strategic_merge
from admission.values import same
from tests.admission.policies.kyverno.patching import mutated_by_kyverno, pod

AB = "spec: {containers: [{name: a, image: 'a:1'}, {name: b, image: 'b:latest'}]}"
UNCHANGED = None

LIKE_KYVERNO = {  # name: (pod, patch, result)
    "maps merge": ("spec: {a: 1}", "spec: {b: {c: 2}}", "spec: {a: 1, b: {c: 2}}"),
    "null deletes": ("spec: {a: 1, b: 2}", "spec: {a: null, c: null}", "spec: {b: 2}"),
    "an empty map adds nothing": ("spec: {a: 1}", "spec: {b: {}}", UNCHANGED),
    "text stays text": (
        "spec: {a: x, b: x, c: 1}",
        "spec: {a: 7, b: true, c: 2}",
        "spec: {a: '7', b: 'true', c: 2}",
    ),
    "add if absent": ("spec: {a: 1}", "spec: {+(a): 2, +(b): [3]}", "spec: {a: 1, b: [3]}"),
    "condition met": ("spec: {a: true}", "spec: {(a): 'true', b: 1}", "spec: {a: true, b: 1}"),
    "condition stops everything": ("spec: {a: 1}", "{spec: {(a): '>1'}, status: {b: 1}}", UNCHANGED),
    "replace a map": ("spec: {a: {b: 1}}", "spec: {a: {$patch: replace, c: 2}}", "spec: {a: {c: 2}}"),
    "delete a map": ("spec: {a: {b: 1}, c: 1}", "spec: {a: {$patch: delete}}", "spec: {c: 1}"),
    "a list with no merge key is replaced": (
        "spec: {tolerations: [{key: a}]}",
        "spec: {tolerations: [{key: b}]}",
        "spec: {tolerations: [{key: b}]}",
    ),
    "new items go first": (
        "spec: {volumes: [{name: a}]}",
        "spec: {volumes: [{name: p}, {name: q}]}",
        "spec: {volumes: [{name: p}, {name: q}, {name: a}]}",
    ),
    "or after the item named before them": (
        "spec: {volumes: [{name: a}, {name: b}]}",
        "spec: {volumes: [{name: a}, {name: q}]}",
        "spec: {volumes: [{name: a}, {name: q}, {name: b}]}",
    ),
    "finalizers merge by value": (
        "metadata: {finalizers: [a, b]}",
        "metadata: {finalizers: [c, a]}",
        "metadata: {finalizers: [c, a, b]}",
    ),
    "ports differ by protocol": (
        "spec: {containers: [{name: a, ports: [{containerPort: 53, protocol: UDP}]}]}",
        "spec: {containers: [{name: a, ports: [{containerPort: 53, protocol: TCP}]}]}",
        "spec: {containers: [{name: a, ports: [{containerPort: 53, protocol: TCP}, "
        "{containerPort: 53, protocol: UDP}]}]}",
    ),
    "delete an item": (
        AB,
        "spec: {containers: [{(image): '*:latest', $patch: delete}]}",
        "spec: {containers: [{name: a, image: 'a:1'}]}",
    ),
    "replace a list": (
        AB,
        "spec: {containers: [{$patch: replace}, {name: z}]}",
        "spec: {containers: [{name: z}]}",
    ),
    "a condition chooses items": (
        AB,
        "spec: {containers: [{(image): 'a:*', tty: true}]}",
        "spec: {containers: [{name: a, image: 'a:1', tty: true}, {name: b, image: 'b:latest'}]}",
    ),
    "a condition makes no list": (AB, "spec: {initContainers: [{(name): '*', tty: true}]}", UNCHANGED),
    "nameless items are not chosen": (
        "spec: {tolerations: [{key: a}]}",
        "spec: {tolerations: [{(key): a, value: b}]}",
        UNCHANGED,
    ),
    "add below a condition": (
        "spec: {volumes: [{name: a, emptyDir: {}}, {name: b}]}",
        "spec: {volumes: [{(emptyDir): {+(sizeLimit): 1Gi}}]}",
        "spec: {volumes: [{name: a, emptyDir: {sizeLimit: 1Gi}}, {name: b}]}",
    ),
    "global met by one item": (
        AB,
        "{spec: {containers: [{<(image): '*:latest'}]}, status: {a: 1}}",
        f"{{{AB}, status: {{a: 1}}}}",
    ),
    "global unmet": (AB, "{spec: {containers: [{<(image): 'z*'}]}, status: {a: 1}}", UNCHANGED),
    "global with no list": (AB, "{spec: {volumes: [{<(emptyDir): {}}]}, status: {a: 1}}", UNCHANGED),
}

UNLIKE_KYVERNO = {
    "a patched item keeps its place": (
        AB,
        "spec: {containers: [{name: b, image: c}]}",
        "spec: {containers: [{name: a, image: 'a:1'}, {name: b, image: c}]}",
    ),
    "add if absent looks at each item": (
        "spec: {containers: [{name: a}, {name: b, tty: false}]}",
        "spec: {containers: [{(name): '*', +(tty): true}]}",
        "spec: {containers: [{name: a, tty: true}, {name: b, tty: false}]}",
    ),
    "two anchored entries": (
        "spec: {containers: [{name: a}, {name: b}]}",
        "spec: {containers: [{(name): a, image: p}, {(name): '*', image: q}]}",
        "spec: {containers: [{name: a, image: p}, {name: b, image: q}]}",
    ),
    "a condition is never written": (
        "spec: {a: {b: web}}",
        "spec: {(a): {b: 'w*'}, c: 1}",
        "spec: {a: {b: web}, c: 1}",
    ),
    "choosing in a list with no merge key loses nothing": (
        "spec: {steps: [{name: a, b: 1}, {name: c}]}",
        "spec: {steps: [{(name): a, d: 2}]}",
        "spec: {steps: [{name: a, b: 1, d: 2}, {name: c}]}",
    ),
    "twins survive": (
        "spec: {containers: [{name: a, env: [{name: V, value: p}, {name: V, value: q}]}]}",
        "spec: {containers: [{name: a, tty: true}]}",
        "spec: {containers: [{name: a, tty: true, env: [{name: V, value: p}, {name: V, value: q}]}]}",
    ),
    "a port needs no protocol": (
        "spec: {containers: [{name: a, ports: [{containerPort: 80, protocol: TCP}]}]}",
        "spec: {containers: [{name: a, ports: [{containerPort: 80, name: http}]}]}",
        "spec: {containers: [{name: a, ports: [{containerPort: 80, protocol: TCP, name: http}]}]}",
    ),
    "a value in parentheses is no anchor": ("spec: {a: 1}", "spec: {b: ['(c)']}", "spec: {a: 1, b: ['(c)']}"),
}
CASES = LIKE_KYVERNO | UNLIKE_KYVERNO


@pytest.mark.parametrize("before, patch, after", CASES.values(), ids=list(CASES))
def test_merge(before, patch, after):
    resource = pod(before)
    merged = strategic_merge(resource, load_value(patch))
    assert same(merged, pod(after or before))
    assert (merged is resource) == (after is UNCHANGED)
    assert resource == pod(before)


def test_kyverno_gives_the_same(kyverno, tmp_path):
    cases = {
        name: (pod(before), {"patchStrategicMerge": load_value(patch)})
        for name, (before, patch, _) in LIKE_KYVERNO.items()
    }
    expected = {name: pod(after or before) for name, (before, _, after) in LIKE_KYVERNO.items()}
    assert mutated_by_kyverno(kyverno, tmp_path, cases) == expected


def test_lists_of_a_custom_kind_are_replaced():
    widget = {**pod(AB), "apiVersion": "example.com/v1"}
    patch = {"spec": {"containers": [{"name": "z"}]}}
    assert strategic_merge(widget, patch)["spec"] == patch["spec"]


MISFITS = {
    "spec: {containers: x}": "spec.containers: the patch has a plain value where the resource has a list",
    "spec: {containers: [{image: x}]}": "spec.containers: each item of the patch needs the field 'name'",
    "spec: {$patch: drop}": "spec: there is no directive 'drop'",
    "$patch: delete": "cannot delete the whole resource",
    "[a]": "must be a map, not a list",
}


@pytest.mark.parametrize("patch, message", MISFITS.items())
def test_misfit(patch, message):
    with pytest.raises(EvaluationError, match=message):
        strategic_merge(pod(AB), load_value(patch))


NAMES = st.sampled_from("abcde")
TEXTS = st.sampled_from(["no", "0022", "1e3", "12:30", 'C:\\new "x"', "", "(a)"])
VARIABLES = st.lists(st.fixed_dictionaries({"name": NAMES, "value": TEXTS}), min_size=1, max_size=4)
CONTAINERS = st.lists(
    st.fixed_dictionaries(
        {"name": NAMES, "args": st.lists(TEXTS, max_size=3)},
        optional={"env": VARIABLES, "image": TEXTS, "resources": st.sampled_from([{}, None])},
    ),
    max_size=4,
    unique_by=lambda container: container["name"],
)
ENTRIES = st.lists(
    st.builds(
        lambda chooser, fields: {**chooser, **fields},
        st.one_of(NAMES.map(lambda n: {"name": n}), (NAMES | st.just("*")).map(lambda n: {"(name)": n})),
        st.fixed_dictionaries({}, optional={"image": TEXTS, "+(tty)": st.booleans(), "env": VARIABLES}),
    ),
    max_size=3,
)


def is_subsequence(short, long):
    rest = iter(long)
    return all(item in rest for item in short)


@given(CONTAINERS, ENTRIES)
def test_unnamed_fields_and_order_survive(containers, entries):
    before = pod("metadata: {labels: {a: 'on'}, creationTimestamp: null}") | {
        "spec": {"containers": containers}
    }
    patch = {"spec": {"containers": entries}}
    originals = copy.deepcopy((before, patch))
    after = strategic_merge(before, patch)

    assert (before, patch) == originals
    assert same(apply_patch(before, derive_patch(before, after)), after)
    assert after["metadata"] is before["metadata"]
    merged = {container["name"]: container for container in after["spec"]["containers"]}
    assert len(merged) == len(after["spec"]["containers"])
    assert is_subsequence([container["name"] for container in containers], merged)
    named_fields = {key.strip("+()") for entry in entries for key in entry}
    named_variables = {variable["name"] for entry in entries for variable in entry.get("env", ())}
    for old in containers:
        new = merged[old["name"]]
        assert all(new[field] is old[field] for field in old.keys() - named_fields)
        old_env, new_env = old.get("env", []), new.get("env", [])
        assert is_subsequence([v["name"] for v in old_env], [v["name"] for v in new_env])
        assert is_subsequence([v for v in old_env if v["name"] not in named_variables], new_env)
