from hypothesis import given, settings
from hypothesis import strategies as st

from admission.kube.patch import apply_patch, checked_patch, derive_patch
from admission.values import same

KEYS = st.sampled_from(["a", "b", "a/b", "~", "~1", "", "-", "0"])
JSON = st.recursive(
    st.sampled_from([None, True, False, 0, 1, "x"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=400)
@given(JSON, JSON)
def test_the_patch_applied_to_the_input_gives_the_output(left, right):
    before, after = {"spec": left}, {"spec": right}
    patch = derive_patch(before, after)
    assert same(apply_patch(before, patch), after)
    assert checked_patch(before, after) == patch
    assert bool(patch) != same(before, after)


def test_patches_are_small_and_escaped():
    before = {"list": [1, 2], "map": {"on": 1}}
    after = {"list": [0, 1, 2], "map": {"on": True, "a/b~": None}}
    assert derive_patch(before, after) == [
        {"op": "add", "path": "/list/0", "value": 0},
        {"op": "replace", "path": "/map/on", "value": True},
        {"op": "add", "path": "/map/a~1b~0", "value": None},
    ]
