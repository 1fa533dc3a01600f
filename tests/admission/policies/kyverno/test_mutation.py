"""Mutation rules: loops, their order, and their extension to controllers."""

import json

import jsonpatch
import pytest
from hypothesis import given
from hypothesis import strategies as st

from admission.documents.yaml import load_value
from admission.kube.workloads import TEMPLATE_PATHS_BY_KIND
from admission.values import dig
from tests.admission.policies.kyverno.patching import mutated_by_kyverno
from tests.admission.policies.kyverno.policies import policy, statuses, workload
from tests.support.engine import mutate, release_of

POD = "spec: {containers: [{name: a, image: one, args: [x, y1]}, {name: b, image: two}]}"
EACH = "list: request.object.spec.containers"
VOLUME = "patchStrategicMerge: {spec: {volumes: [{name: '{{ element.name }}'}]}}"


def json_patch(*operations):
    return f"patchesJson6902: {json.dumps(json.dumps([load_value(f'{{{one}}}') for one in operations]))}"


def label(key, value):
    return f"patchStrategicMerge: {{metadata: {{labels: {{{key}: {value}}}}}}}"


def loops(*each):
    return f"foreach: [{', '.join(f'{{{one}}}' for one in each)}]"


SEEN = "\"x{{ request.object.metadata.labels.seen || '' }}\""
APPEND = json_patch("op: add, path: /spec/order/-, value: '{{ element.name }}{{ elementIndex }}'")
CASES = {  # name: (mutate, result, the pod's fields that change)
    "merge": (label("team", "'{{ request.namespace }}'"), "pass", "metadata: {labels: {team: shop}}"),
    "nothing to change": ("patchStrategicMerge: {spec: {containers: [{name: a, image: one}]}}", "skip", "{}"),
    "missing key": (label("team", "'{{ request.object.nope }}'"), "error", "{}"),
    "JSON patch": (
        json_patch("op: add, path: /spec/a, value: '{{ request.operation }}'"),
        "pass",
        "spec: {a: CREATE}",
    ),
    "JSON patch that does not apply": (json_patch("op: replace, path: /spec/a/b, value: 1"), "error", "{}"),
    "merged items keep the list's order": (
        loops(f"{EACH}, {VOLUME}"),
        "pass",
        "spec: {volumes: [{name: a}, {name: b}]}",
    ),
    "merged ascending": (
        loops(f"{EACH}, order: Ascending, {VOLUME}"),
        "pass",
        "spec: {volumes: [{name: b}, {name: a}]}",
    ),
    "JSON patches go forwards": (loops(f"{EACH}, {APPEND}"), "pass", "spec: {order: [a0, b1]}"),
    "or backwards": (loops(f"{EACH}, order: Descending, {APPEND}"), "pass", "spec: {order: [b1, a0]}"),
    "elements see the object as it was": (
        loops(f"{EACH}, {label('seen', SEEN)}"),
        "pass",
        "metadata: {labels: {seen: x}}",
    ),
    "a loop sees the last loop's output": (
        loops(*[f"{EACH}, {label('seen', SEEN)}"] * 2),
        "pass",
        "metadata: {labels: {seen: xx}}",
    ),
    "loop preconditions": (
        loops(
            f"{EACH}, preconditions: {{all: [{{key: '{{{{ element.name }}}}', operator: Equals, value: b}}]}}, {VOLUME}"
        ),
        "pass",
        "spec: {volumes: [{name: b}]}",
    ),
    "empty list": (loops(f"list: 'request.object.spec.volumes || `[]`', {VOLUME}"), "skip", "{}"),
    "missing list": (loops(f"list: request.object.spec.volumes, {VOLUME}"), "error", "{}"),
    "loop that changes nothing": (
        loops(f"{EACH}, patchStrategicMerge: {{spec: {{containers: [{{name: '{{{{ element.name }}}}'}}]}}}}"),
        "skip",
        "{}",
    ),
    "nested": (
        loops(
            f"{EACH}, "
            + loops(
                "list: 'element.args || `[]`', "
                + json_patch("op: add, path: /spec/order/-, value: '{{ element0.name }}{{ element1 }}'")
            )
        ),
        "pass",
        "spec: {order: [ax, ay1]}",
    ),
}


def changed(kind, changes):
    pod, changes = load_value(POD), load_value(changes)
    return workload(kind, json.dumps(changes | {"spec": pod["spec"] | changes.get("spec", {})}))


@pytest.mark.parametrize("body, result, changes", CASES.values(), ids=list(CASES))
def test_mutation(body, result, changes):
    release = release_of(policy(f"mutate: {{{body}}}", validationFailureAction="Audit"))
    for kind in ["Pod"] if "Json6902" in body else ["Pod", "Deployment", "CronJob"]:
        decision = mutate(release, workload(kind, POD))
        assert (list(statuses(decision).values()), decision.object) == ([result], changed(kind, changes))


@pytest.mark.servers
def test_kyverno_gives_the_same(kyverno, tmp_path):
    cases = {name: (workload(pod=POD), load_value(f"{{{body}}}")) for name, (body, _, _) in CASES.items()}
    theirs = mutated_by_kyverno(kyverno, tmp_path, cases)
    for name, (_, result, changes) in CASES.items():
        pod, expected = theirs.get(name, {}), changed("Pod", changes)
        found = (pod.get("spec"), dig(pod, "metadata", "labels"))
        assert found == (
            (None, None) if result == "error" else (expected["spec"], dig(expected, "metadata", "labels"))
        ), name


WORDS = st.text("abc", min_size=1, max_size=2)
CONTAINERS = st.lists(
    st.fixed_dictionaries(
        {"name": WORDS, "image": WORDS},
        optional={
            "args": st.lists(WORDS, max_size=3),
            "imagePullPolicy": WORDS,
            "x-y/z": st.none() | st.booleans(),
        },
    ),
    min_size=1,
    max_size=4,
    unique_by=lambda container: container["name"],
)
PULL_ALWAYS = loops(
    f"{EACH}, patchStrategicMerge: {{spec: {{containers: [{{name: '{{{{ element.name }}}}', imagePullPolicy: Always}}]}}}}"
)


@pytest.fixture(scope="module")
def release():
    return release_of(policy(f"mutate: {{{PULL_ALWAYS}}}", f"mutate: {{{label('+(a)', 'new')}}}"))


@given(st.sampled_from(["Pod", "Job", "CronJob"]), CONTAINERS, st.dictionaries(WORDS, WORDS))
def test_the_patch_gives_the_output_and_all_else_survives_in_order(release, kind, containers, labels):
    before = workload(kind, json.dumps({"metadata": {"labels": labels}, "spec": {"containers": containers}}))
    decision = mutate(release, before)

    assert jsonpatch.apply_patch(before, decision.patch) == decision.object
    pod = dig(decision.object, *TEMPLATE_PATHS_BY_KIND[kind])
    assert pod["spec"]["containers"] == [one | {"imagePullPolicy": "Always"} for one in containers]
    assert pod["metadata"]["labels"] == {"a": "new"} | labels
    assert mutate(release, decision.object).patch == []
