import pytest

from admission.policies.kyverno.scalars import compile_scalar

CASES = {  # name: (leaf, values that pass, values that do not)
    "null is any zero": (None, [None, 0, 0.0, "", False], ["0", 1, True, {}, []]),
    "boolean": (True, [True], ["true", 1, False, None]),
    "integer": (1, [1, 1.0, "1", "+01"], [True, "1.0", "1_0", 2, None, "one"]),
    "fraction": (1.5, [1.5, "1.5", "15e-1"], [1, "1500m", None]),
    "text of a boolean": ("false", [False, "false"], [True, None, 0]),
    "anything set": ("?*", ["a", 0, False], ["", None, {}]),
    "wildcard": ("reg.io/*:v?", ["reg.io/a/b:v1"], ["reg.io/a:v10", "regxio/a:v1"]),
    "negation needs a value": ("!*:latest", ["a:1", ""], ["a:latest", None, {}]),
    "either": ("a | b*", ["a", "bc"], ["c", "a "]),
    "both": ("?* & !a", ["b"], ["a", ""]),
    "and binds tighter": ("a | >1 & <3", ["a", 2], [1, 3]),
    "its own text": ("a|b", ["a|b"], ["a|"]),
    "lone operator is text": ("!", ["!"], ["a"]),
    "comparison": (">= 2", [2, 2.5, "3", "1k"], [1, "1999m", "many", True, None]),
    "null counts as zero": ("<1", [None, 0], [1]),
    "text has no order": (">a", [], ["a", "b"]),
    "equal quantities": ("1Gi", ["1024Mi", 1073741824, "1073741824"], ["1G"]),
    "unequal quantities": ("!100m", ["1", "word"], ["0.1", 0.1]),
    "durations": ("<=1h", ["60m", "59m59s", "0"], ["61m", "2"]),
    "range": ("128Mi-1Gi", ["128Mi", "1Gi"], ["127Mi", "2Gi"]),
    "negative range": ("-5--1", [-5, -1], [0, -6]),
    "outside a range": ("1!-5", [0, 6], [1, 3, 5]),
    "a dash in a name is no range": ("kube-*", ["kube-system"], ["kube"]),
    "a fraction is spelt as in Go": ("1.5E+0?", [1.5], ["1.5"]),
    "an integer is spelt plainly": ("80*", [8080], [443]),
}


@pytest.mark.parametrize("leaf, passing, failing", CASES.values(), ids=list(CASES))
def test_leaf(leaf, passing, failing):
    test = compile_scalar(leaf)
    assert [test(value) for value in passing + failing] == [True] * len(passing) + [False] * len(failing)
