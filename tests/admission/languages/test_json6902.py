import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from admission.base.errors import EvaluationError, LimitExceeded, PolicyError
from admission.kube.patch import derive_patch
from admission.languages.json6902 import apply_operations, parse_operations
from admission.values import same
from tests.admission.policies.kyverno.patching import mutated_by_kyverno, pod

SPEC = "{a: [1, 2], b: {c: 3}}"

CASES = {  # name: (operations, the spec afterwards)
    "escaped key": ("{op: add, path: /spec/b/x~1z~0, value: 4}", "{a: [1, 2], b: {c: 3, x/z~: 4}}"),
    "missing maps": ("{op: add, path: /spec/b/d/e, value: 4}", "{a: [1, 2], b: {c: 3, d: {e: 4}}}"),
    "missing list": ("{op: add, path: /spec/b/d/-, value: 4}", "{a: [1, 2], b: {c: 3, d: [4]}}"),
    "missing item": ("{op: add, path: /spec/b/d/1/e, value: 4}", "{a: [1, 2], b: {c: 3, d: [null, {e: 4}]}}"),
    "the last of none": (
        "{op: add, path: /spec/d/-1/e/-1, value: 4}",
        "{a: [1, 2], b: {c: 3}, d: [{e: [4]}]}",
    ),
    "insert": ("{op: add, path: /spec/a/1, value: 4}", "{a: [1, 4, 2], b: {c: 3}}"),
    "-1 appends": ("{op: add, path: /spec/a/-1, value: 4}", "{a: [1, 2, 4], b: {c: 3}}"),
    "remove the last": ("{op: remove, path: /spec/a/-1}", "{a: [1], b: {c: 3}}"),
    "remove what is missing": ("{op: remove, path: /spec/x/z}, {op: remove, path: /spec/a/9}", SPEC),
    "replace": ("{op: replace, path: /spec/a/-2, value: true}", "{a: [true, 2], b: {c: 3}}"),
    "move": ("{op: move, from: /spec/a/0, path: /spec/a/-}", "{a: [2, 1], b: {c: 3}}"),
    "a copy is separate": (
        "{op: copy, from: /spec/b, path: /spec/d}, {op: remove, path: /spec/d/c}",
        "{a: [1, 2], b: {c: 3}, d: {}}",
    ),
    "tests that hold": (
        "{op: test, path: /spec/b/c, value: 3}, {op: test, path: /spec/x, value: null}",
        SPEC,
    ),
}
ERRORS = {
    "{op: add, path: /spec/a/3, value: 4}": "cannot add /spec/a/3: the list has no position 3",
    "{op: add, path: /spec/a/-4, value: 4}": "the list has no position -4",
    "{op: add, path: /spec/x/-2/z, value: 4}": "the list has no position -2",
    "{op: add, path: /spec/x/-/z, value: 4}": "'-' is not a position in a list",
    "{op: add, path: /spec/b/c/d, value: 4}": "the parent of 'd' is neither a map nor a list",
    "{op: remove, path: /spec/a/-}": "'-' is not a position in a list",
    "{op: replace, path: /spec/x, value: 4}": "/spec/x does not exist",
    "{op: copy, from: /spec/b, path: /spec/x/z}": "/spec/x does not exist",
    "{op: test, path: /spec/a/0, value: true}": "it holds another value",
}


@pytest.mark.parametrize("operations, spec", CASES.values(), ids=list(CASES))
def test_operations(operations, spec):
    resource = pod(f"spec: {SPEC}")
    patched = apply_operations(resource, parse_operations(f"[{operations}]"))
    assert same(patched, pod(f"spec: {spec}"))
    assert (patched is resource) == (spec == SPEC)
    assert resource == pod(f"spec: {SPEC}")


@pytest.mark.parametrize("operation, message", ERRORS.items())
def test_operation_that_does_not_apply(operation, message):
    with pytest.raises(EvaluationError, match=message):
        apply_operations(pod(f"spec: {SPEC}"), parse_operations(f"- {operation}"))


def test_kyverno_gives_the_same(kyverno, tmp_path):
    expected = {operations: pod(f"spec: {spec}") for operations, spec in CASES.values()}
    expected |= {operation: {} for operation in ERRORS}
    cases = {text: (pod(f"spec: {SPEC}"), {"patchesJson6902": f"---\n[{text}]"}) for text in expected}
    assert mutated_by_kyverno(kyverno, tmp_path, cases) == expected


MISTAKES = {  # text: (path, part of the message)
    "op: add": ((), "a list of operations"),
    "- add": ((0,), "an operation is a map"),
    "- {op: remvoe, path: /a}": ((0, "op"), "did you mean 'remove'"),
    "- {op: add, path: /a}": ((0,), "needs `value`"),
    "- {op: move, path: /a}": ((0,), "needs `from`"),
    "- {op: remove, path: spec/a}": ((0, "path"), "is not a JSON pointer"),
    f"- {{op: remove, path: {'/a' * 300}}}": ((0, "path"), "limit of 256 levels"),
}


@pytest.mark.parametrize("text, expected", MISTAKES.items(), ids=range(len(MISTAKES)))
def test_mistake(text, expected):
    with pytest.raises(PolicyError, match=expected[1]) as caught:
        parse_operations(text)
    assert caught.value.path == expected[0]


@pytest.mark.parametrize(
    "operations",
    [
        [{"op": "add", "path": "/spec/x/99999999999", "value": 1}],
        [{"op": "copy", "from": "/spec", "path": f"/spec/copy{number}"} for number in range(60)],
    ],
    ids=["padding", "doubling"],
)
def test_growth_is_bounded(operations):
    with pytest.raises(LimitExceeded):
        apply_operations(pod(f"spec: {SPEC}"), parse_operations(json.dumps(operations)))


KEYS = st.sampled_from(["a", "b", "c/d", "~1", "0", "-", ""])
VALUES = st.recursive(
    st.sampled_from([None, True, 1, 0, "no", "1e3"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=10,
)


@given(VALUES, VALUES)
def test_a_derived_patch_gives_the_output_and_touches_nothing_else(old, new):
    before = {"metadata": {"finalizers": ["b", "a"]}, "spec": old}
    original = copy.deepcopy(before)
    after = {**before, "spec": new}
    patched = apply_operations(before, parse_operations(json.dumps(derive_patch(before, after))))
    assert same(patched, after)
    assert patched["metadata"] is before["metadata"]
    assert same(before, original)
