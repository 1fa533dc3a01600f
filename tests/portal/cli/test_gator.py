"""`gatehouse test` and `gatehouse apply`, where they do gator's work."""

import json

import pytest

from tests.admission.policies.gatekeeper.rig import (
    PODS,
    UNIQUE_HOST,
    constraint,
    ingress,
    manifest,
    template,
)
from tests.support.engine import pod

TWO = 'violation[{"msg": m}] { m := ["first", "second"][_]; input.review.object.metadata.name == "bad" }'
FILES = {
    "t.yaml": template(TWO),
    "c.yaml": constraint(match=PODS),
    "good.yaml": pod(),
    "bad.yaml": pod("bad"),
}
IN_GOLD = constraint(match={"namespaceSelector": {"matchLabels": {"tier": "gold"}}})
GOLD = manifest("v1", "Namespace", "shop", "", metadata={"labels": {"tier": "gold"}})


def rows(run, case, files=None, **test):
    tests = [
        {"name": "t", "template": "t.yaml", "constraint": "c.yaml", "cases": [case] if case else [], **test}
    ]
    suite = {"apiVersion": "test.gatekeeper.sh/v1alpha1", "kind": "Suite", "tests": tests}
    result = run("test . -o json", FILES | (files or {}) | {"any-name.yaml": suite})
    found = json.loads(result.stdout)
    assert (result.exit_code == 0) == all(row["ok"] for row in found)
    return found


ASSERTIONS = {  # name: (object, assertion, what was found, or None if it holds)
    "yes by default": ("bad", {}, None),
    "a bare no": ("good", {"violations": False}, None),
    "a count": ("bad", {"violations": 2}, None),
    "a pattern": ("bad", {"message": "^fir", "violations": 1}, None),
    "a wrong count": ("bad", {"violations": 1}, "2 violations"),
    "a wrong yes": ("good", {"violations": "yes"}, "no violation"),
    "a wrong pattern": ("bad", {"message": "third"}, "no violation matching 'third'"),
}


@pytest.mark.parametrize("name, assertion, actual", ASSERTIONS.values(), ids=list(ASSERTIONS))
def test_assertions(run, name, assertion, actual):
    (row,) = rows(run, {"name": "c", "object": f"{name}.yaml", "assertions": [assertion]})
    assert (row["test"], row["ok"], row["actual"]) == ("any-name.yaml", not actual, actual or row["expected"])


BAD = {"object": "bad.yaml", "assertions": [{}]}
BROKEN = {
    "add assertions": ({"object": "bad.yaml"}, {}),
    "there is no field 'violation'": (BAD | {"assertions": [{"violation": "no"}]}, {}),
    "is not yes, no or a count": (BAD | {"assertions": [{"violations": -1}]}, {}),
    "missing.yaml": (BAD | {"object": "missing.yaml"}, {}),
    "holds several objects": (BAD, {"bad.yaml": [pod(), pod("bad")]}),
    "no ConstraintTemplate defines the kind Other": (BAD, {"c.yaml": constraint(kind="Other")}),
    "has no object to check": (
        BAD,
        {"bad.yaml": {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}},
    ),
}


@pytest.mark.parametrize("words, broken", BROKEN.items(), ids=list(BROKEN))
def test_a_case_that_cannot_run_fails(run, words, broken):
    (row,) = rows(run, *broken)
    assert (row["ok"], words in row["error"]) == (False, True)


def test_a_review_is_shown_as_it_is_written(run):
    rules = 'violation[{"msg": concat(" ", [r.operation, r.userInfo.username, r.object.kind])}] { r := input.review }'
    request = {"operation": "DELETE", "userInfo": {"username": "dev"}, "oldObject": pod()}
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    case = BAD | {"assertions": [{"message": "^DELETE dev Pod$"}]}
    assert rows(run, case, {"t.yaml": template(rules), "bad.yaml": review})[0]["ok"]


def test_a_namespace_selector_needs_its_namespace(run):
    files = {"c.yaml": IN_GOLD, "gold.yaml": GOLD}
    assert rows(run, BAD | {"inventory": ["gold.yaml"]}, files)[0]["ok"]
    (row,) = rows(run, BAD | {"assertions": [{"violations": "no"}]}, files)
    assert (row["ok"], row["actual"]) == (False, "error")


def test_a_test_can_expect_parameters_to_be_invalid(run):
    files = {"t.yaml": template(schema={"type": "object", "properties": {"a": {"type": "string"}}})}
    for value, ok in ((1, True), ("text", False)):
        (row,) = rows(run, None, files | {"c.yaml": constraint(parameters={"a": value})}, invalid=True)
        assert row["ok"] is ok


@pytest.mark.parametrize(
    "action, status, counts", [("deny", 1, "fail: 1, warn: 0"), ("dryrun", 0, "fail: 0, warn: 1")]
)
def test_apply_fails_only_for_what_would_be_denied(run, action, status, counts):
    result = run("apply . -r .", FILES | {"c.yaml": constraint(match=PODS, enforcementAction=action)})
    assert (result.exit_code, f"pass: 1, {counts}, error: 0, skip: 0" in result.stdout) == (status, True)


def test_apply_takes_the_manifests_for_the_inventory_and_the_namespaces(run):
    sites = [ingress("a", "x.example", ""), ingress("b", "y.example"), ingress("c", "y.example", "lab")]
    result = run("apply p.yaml -r r.yaml", {"p.yaml": [template(UNIQUE_HOST), constraint()], "r.yaml": sites})
    assert ("lab/c has the host y.example" in result.stdout, "pass: 1, fail: 2" in result.stdout) == (
        True,
        True,
    )
    result = run("apply p.yaml -r r.yaml", {"p.yaml": [template(TWO), IN_GOLD], "r.yaml": [pod("bad"), GOLD]})
    assert "pass: 1, fail: 1" in result.stdout
