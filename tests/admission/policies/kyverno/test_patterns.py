import json
import random
import re

import pytest

from admission.base.errors import PolicyError
from admission.documents.yaml import load_value
from admission.policies.kyverno.anchors import parse_key
from admission.policies.kyverno.patterns import check_pattern, compile_pattern

CASES = {  # name: (pattern, value, result)
    "plain": ("{a: {b: x}}", "{a: {b: x, c: z}}", "pass"),
    "wrong leaf": ("{a: [{b: x}]}", "{a: [{b: x}, {b: z}]}", "fail /a/1/b/"),
    "absent map": ("{a: {b: x}}", "{}", "fail /a/"),
    "absent list": ("{a: [{b: x}]}", "{}", "fail /a/"),
    "empty list": ("{a: [{b: x}]}", "{a: []}", "pass"),
    "star takes a map": ("{a: '*'}", "{a: {}}", "pass"),
    "star is reported at the parent": ("{a: {b: '*'}}", "{a: {}}", "fail /a/"),
    "leaf over a list": ("{a: 'x*'}", "{a: [x1, z]}", "fail /a/"),
    "only the first leaf counts": ("{a: [x, z]}", "{a: [z]}", "fail /a/"),
    "lists by position": ("{a: [[x], [z]]}", "{a: [[x], [x]]}", "fail /a/1/"),
    "too few lists": ("{a: [[x], [z]]}", "{a: [[x]]}", "fail /a/"),
    "equality, absent": ("{=(a): x}", "{}", "pass"),
    "equality, wrong": ("{=(a): x}", "{a: z}", "fail /a/"),
    "negation": ("{X(a): 'null'}", "{a: null}", "fail /a/"),
    "existence": ("{^(a): [{b: x}]}", "{a: [{b: z}, {b: x}]}", "pass"),
    "existence, none": ("{^(a): [{b: x}, {b: q}]}", "{a: [{b: x}]}", "fail /a/"),
    "condition met": ("{(a): x, b: x}", "{a: x, b: z}", "fail /b/"),
    "condition unmet": ("{(a): x, b: x}", "{a: z}", "skip"),
    "condition absent": ("{(a): x, b: x}", "{}", "skip"),
    "every condition must hold": ("{(a): x, (b): x, c: x}", "{a: x, b: z}", "skip"),
    "some items skipped": ("{a: [{(b): x, c: x}]}", "{a: [{b: z}, {b: x, c: x}]}", "pass"),
    "all items skipped": ("{a: [{(b): x, c: x}]}", "{a: [{b: z}]}", "skip"),
    "a skipped list hides no failure": ("{a: [{(b): x, c: x}], d: x}", "{a: [{b: z}], d: z}", "fail /d/"),
    "nor does an optional one": ("{=(a): [{(b): x, c: x}], d: x}", "{a: [{b: z}], d: z}", "fail /d/"),
    "nor two of them": (
        "{=(a): [{(b): x, c: x}], =(e): [{(b): x, c: x}], d: x}",
        "{a: [{b: z}], e: [{b: z}], d: z}",
        "fail /d/",
    ),
    "nor one further down": ("{e: {a: [{(b): x, c: x}]}, d: x}", "{e: {a: [{}]}, d: z}", "fail /d/"),
    "nor one in an item": (
        "{e: [{a: [{(b): x, c: x}], d: x}]}",
        "{e: [{a: [{b: z}], d: z}]}",
        "fail /e/0/d/",
    ),
    "a list of conditions alone is about the rest": ("{a: [{(b): x}], d: x}", "{a: [{b: z}], d: z}", "skip"),
    "so is a list in a condition": ("{(a): [{(b): x, c: x}], d: x}", "{a: [{b: z}], d: z}", "skip"),
    "and one with a global anchor": ("{a: [{<(b): x, c: x}], d: x}", "{a: [{b: z}], d: z}", "skip"),
    "a satisfied anchor outweighs a skip": ("{=(a): [{(b): x}], =(c): x}", "{a: [{b: z}]}", "pass"),
    "but not a global skip": ("{=(a): {<(b): x}, =(c): x}", "{a: {b: z}}", "skip"),
    "global goes first": ("{a: x, b: [{<(c): x}]}", "{a: z, b: [{c: z}]}", "skip"),
    "global, absent": ("{a: x, <(b): x}", "{a: z}", "fail /a/"),
    "failure beside an unseen anchor": ("{^(a): [{b: x}], c: x}", "{c: z}", "fail /c/"),
    "wildcard key": ("{metadata: {labels: {a/*: x}}}", "{metadata: {labels: {a/b: x}}}", "pass"),
    "wildcard key, none": (
        "{metadata: {labels: {a/*: x}}}",
        "{metadata: {labels: {}}}",
        "fail /metadata/labels/a/*/",
    ),
    "wildcard key checks every match": (
        "{=(metadata): {=(annotations): {=(a/*): x}}}",
        "{metadata: {annotations: {a/b: x, a/c: z, a/d: x}}}",
        "fail /metadata/annotations/a/c/",
    ),
    "wildcard condition takes any match": (
        "{metadata: {labels: {(a/*): x, b: x}}}",
        "{metadata: {labels: {a/b: z, a/c: x, b: z}}}",
        "fail /metadata/labels/b/",
    ),
    "wildcard keys are only for metadata": ("{data: {X(*): x}}", "{data: {a: x}}", "pass"),
    "a number among labels is checked": (
        "{metadata: {labels: {a: 1}}}",
        "{metadata: {labels: {a: '2'}}}",
        "fail /metadata/labels/a/",
    ),
}


def kyverno_path(mismatch):
    """Kyverno names the parent for a field that `*` misses, and for an item under a leaf."""
    path = mismatch.path
    if mismatch.expected == "a value" or (not mismatch.expected and path and type(path[-1]) is int):
        path = path[:-1]
    return "/" + "".join(f"{part}/" for part in path)


def result_of(pattern, value):
    mismatch = compile_pattern(pattern)(value)
    if mismatch is None:
        return "pass"
    return f"fail {kyverno_path(mismatch)}" if mismatch.outcome == "fail" else mismatch.outcome


@pytest.mark.parametrize("pattern, value, result", CASES.values(), ids=list(CASES))
def test_result(pattern, value, result):
    assert result_of(load_value(pattern), load_value(value)) == result


CAUSES = {  # name: (pattern, value, path, cause)
    "leaf": ("{a: [{b: '!x'}]}", "{a: [{b: x}]}", ("a", 0, "b"), 'expected "!x", found "x"'),
    "absent": ("{a: true}", "{}", ("a",), "expected true, but it is not set"),
    "star": ("{a: '*'}", "{}", ("a",), "this field is required"),
    "item": ("{a: x}", "{a: [x, 5]}", ("a", 1), 'expected "x", found 5'),
    "shape": ("{a: {b: x}}", "{a: [x]}", ("a",), "expected a map, found a list"),
    "negation": ("{X(a): x}", "{a: 1}", ("a",), "this field is not allowed"),
}


@pytest.mark.parametrize("pattern, value, path, cause", CAUSES.values(), ids=list(CAUSES))
def test_cause(pattern, value, path, cause):
    mismatch = compile_pattern(load_value(pattern))(load_value(value))
    assert (mismatch.path, mismatch.cause()) == (path, cause)


def test_a_value_can_be_hidden():
    assert compile_pattern("a*")("secret").cause(hide_value=True) == 'expected "a*", found another value'


@pytest.mark.parametrize("key, value", [("+(b)", 1), ("^(b)", {"c": 1}), ("^(b)", [])])
def test_misplaced_anchor_is_refused(key, value):
    with pytest.raises(PolicyError) as caught:
        check_pattern({"a": [{key: value}]})
    assert caught.value.path == ("a", 0, key)


def random_map(rng, depth):
    pattern = {}
    for name in rng.sample("xyz", rng.choice([1, 1, 2, 2, 3])):
        mark = rng.choice(["", "", "", "(", "(", "=(", "=(", "<(", "X(", "^("])
        if mark == "^(" or (depth and rng.random() < 0.25):
            value = [random_map(rng, max(depth - 1, 0))]
        elif depth and rng.random() < 0.6:
            value = random_map(rng, depth - 1)
        else:
            value = rng.choice(["a", "?*", "*", "!a", "a | b", 1, None, ">0", "1-5", "<=1Gi"])
        pattern[f"{mark}{name})" if mark else name] = value
    return pattern


def near_miss(rng, pattern):
    """A value of about the pattern's shape, so that checks get past its first level."""
    if rng.random() < 0.05:
        return rng.choice(["a", 1, None, [], {}])
    if isinstance(pattern, dict):
        kept = [key for key in pattern if rng.random() < (0.3 if key.startswith("X") else 0.85)]
        return {parse_key(key)[1]: near_miss(rng, pattern[key]) for key in kept}
    if isinstance(pattern, list):
        return [near_miss(rng, pattern[0]) for _ in range(rng.randrange(4))]
    return rng.choice([pattern, "a", "b", 1, "2Gi"])


def test_generated_patterns_agree_with_kyverno(kyverno, tmp_path):
    rng = random.Random(1)
    patterns = {f"p{number}": random_map(rng, 2) for number in range(60)}
    specs = {f"o{n}": {name: near_miss(rng, p) for name, p in patterns.items()} for n in range(20)}
    match = {"any": [{"resources": {"kinds": ["Widget"]}}]}
    rules = [
        {"name": name, "match": match, "validate": {"pattern": {"spec": {name: pattern}}}}
        for name, pattern in patterns.items()
    ]
    policy = {"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "p"}}
    (tmp_path / "policy.yaml").write_text(json.dumps({**policy, "spec": {"rules": rules}}))
    widgets = (
        json.dumps(
            {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": name}, "spec": spec}
        )
        for name, spec in specs.items()
    )
    (tmp_path / "widgets.yaml").write_text("\n---\n".join(widgets))

    flags = ["--policy-report", "--output-format=json", "--continue-on-fail"]
    output = kyverno("apply", "policy.yaml", "-r", "widgets.yaml", *flags, cwd=tmp_path).stdout
    theirs = {
        (row["rule"], row["resources"][0]["name"]): (
            f"fail {row['message'].rpartition('at path ')[2]}" if row["result"] == "fail" else row["result"]
        )
        for row in json.loads(output[output.index('{"') :])["results"]
    }
    ours = {
        (name, widget): result_of({"spec": {name: pattern}}, {"spec": spec})
        for name, pattern in patterns.items()
        for widget, spec in specs.items()
    }
    # Kyverno stops at a list whose items are all skipped, whatever comes after it.
    hidden = {key for key, result in theirs.items() if result == "skip" and ours[key].startswith("fail")}
    assert all(re.search(r'\[.*"\(', json.dumps(patterns[name])) for name, _ in hidden)
    # Beside an anchor that never met its field it calls a failure an error, which Ignore would admit.
    errors = {key for key, result in theirs.items() if result == "error"}
    assert {ours[key].split()[0] for key in errors} == {"fail"}
    assert ours | dict.fromkeys(hidden, "skip") | dict.fromkeys(errors, "error") == theirs
    assert {result.split()[0] for result in ours.values()} == {"pass", "fail", "skip"}
