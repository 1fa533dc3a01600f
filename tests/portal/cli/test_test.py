"""`gatehouse test`, as a user runs it."""

import json
from xml.etree import ElementTree

import pytest

from tests.portal.cli.samples import BAD, CLOSED_TIER, GOOD, TIER_LOOKUP, denying, labelling, policy
from tests.support.engine import pod
from tests.support.policies import label_policy

SERVICE = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "svc"}}
DEPLOYMENT = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "deploy"},
    "spec": {"template": BAD},
}
RESOURCES = [GOOD, BAD, SERVICE, DEPLOYMENT]


def suite(*results, policies=None, **fields):
    test = {"policies": ["p.yaml"], "resources": ["r.yaml"], "results": list(results), **fields}
    return {"kyverno-test.yaml": test, "p.yaml": policies or label_policy(), "r.yaml": RESOURCES}


def expect(resource, result, policy="require-team", rule="check", **fields):
    return {"policy": policy, "rule": rule, "resources": [resource], "result": result, **fields}


STRICTNESS = {  # name: (expectation, actual, ok, ok with --lenient)
    "a pass": (expect("good", "pass"), "pass", True, True),
    "a failure": (expect("shop/bad", "fail"), "fail", True, True),
    "a failure that does not happen": (expect("good", "fail"), "pass", False, False),
    "an unmatched rule is a skip": (expect("svc", "skip"), "skip", True, True),
    "an unmatched rule is no pass": (expect("svc", "pass"), "skip", False, True),
    "a name covers its autogen rule": (expect("deploy", "fail"), "fail", True, True),
    "an autogen rule by name": (expect("deploy", "fail", rule="autogen-check"), "fail", True, True),
    "a misspelt rule": (expect("bad", "skip", rule="chek"), "not found", False, True),
    "a misspelt policy": (expect("bad", "skip", policy="require"), "not found", False, False),
    "a misspelt resource": (expect("bda", "skip"), "not found", False, False),
    "another namespace": (expect("bank/bad", "fail"), "not found", False, False),
}


@pytest.mark.parametrize("expectation, actual, ok, leniently", STRICTNESS.values(), ids=list(STRICTNESS))
def test_a_result_passes_only_if_the_engine_produced_it(run, expectation, actual, ok, leniently):
    strict, lenient = run("test . -o json", suite(expectation)), run("test . -o json --lenient")
    [row] = json.loads(strict.stdout)
    assert bool(row.pop("reason", "")) != ok
    assert row == {
        "test": "kyverno-test.yaml",
        "policy": expectation["policy"],
        "rule": expectation["rule"],
        "resource": expectation["resources"][0],
        "expected": expectation["result"],
        "actual": actual,
        "ok": ok,
    }
    assert (strict.exit_code, lenient.exit_code) == (int(not ok), int(not leniently))
    assert ("Warning" in lenient.stderr) == (ok != leniently)


def test_a_target_that_is_left_alone_is_a_skip(run):
    targets = [
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}} for name in ("one", "spared")
    ]
    mutate = {
        "targets": [{"apiVersion": "v1", "kind": "Secret", "namespace": "default", "name": "one"}],
        "patchStrategicMerge": {"metadata": {"labels": {"seen": "true"}}},
    }
    wanted = [("one", "pass"), ("spared", "skip"), ("spared", "pass"), ("spare", "skip")]
    results = (expect(name, result, "p", "") for name, result in wanted)
    files = suite(*results, policies=policy(mutate=mutate), targetResources=["t.yaml"])
    rows = json.loads(run("test . -o json", files | {"t.yaml": targets}).stdout)
    assert [row["actual"] for row in rows] == ["pass", "skip", "skip", "not found"]
    assert "leaves this object alone" in rows[2]["reason"]


def values(**entry):
    return {"values": {"policies": [{"name": "p", **entry}]}}


DENY = {"message": "denied", "deny": {}}
SURROUNDINGS = {  # name: (policy, the test's fields, another file); each makes the pod `bad` fail
    "a global value": (denying("{{ request.operation }}", "UPDATE"), {"values": {"globalValues": {"request.operation": "UPDATE"}}}, ""),
    "a deletion": (
        policy(match={"resources": {"kinds": ["Pod"], "operations": ["DELETE"]}}, validate=DENY),
        values(resources=[{"name": "bad", "values": {"request.operation": "DELETE"}}]),
        "",
    ),
    "a field of the object": (
        denying('{{ request.object.metadata.labels."a.b/c" || `""` }}', "x"),
        values(resources=[{"name": "bad", "values": {'request.object.metadata.labels."a.b/c"': "x"}}]),
        "",
    ),
    "a rule's value": (TIER_LOOKUP, values(rules=[{"name": "r", "values": {"limits.data.tier": "closed"}}]), ""),
    "a context file": (TIER_LOOKUP, {"context": "x.yaml"}, {"apiVersion": "cli.kyverno.io/v1alpha1", "kind": "Context", "spec": {"resources": [CLOSED_TIER]}}),
    "a cluster resource": (TIER_LOOKUP, {"clusterResources": ["x.yaml"]}, CLOSED_TIER),
    "unquoted namespace labels": (
        policy(match={"resources": {"kinds": ["Pod"], "namespaceSelector": {"matchLabels": {"live": "true"}}}}, validate=DENY),
        {"variables": "x.yaml"},
        "namespaceSelector: [{name: shop, labels: {live: true}}]",
    ),
    "a cluster role": (denying("{{ request.clusterRoles[0] || '' }}", "view"), {"userinfo": "x.yaml"}, "clusterRoles: [view]"),
    "a user": (denying("{{ request.userInfo.username || '' }}", "dev"), {"userinfo": "x.yaml"}, "userInfo: {username: dev}"),
}  # fmt: skip


@pytest.mark.parametrize("document, fields, file", SURROUNDINGS.values(), ids=list(SURROUNDINGS))
def test_the_surroundings_decide(run, document, fields, file):
    expectation = expect("bad", "fail", "p", "r")
    assert run("test .", suite(expectation, policies=document)).exit_code == 1
    assert run("test .", suite(expectation, policies=document, **fields) | {"x.yaml": file}).exit_code == 0


def test_older_spellings(run):
    entry = {"policy": "p", "rule": "r", "resource": "bad", "namespace": "shop", "status": "pass"}
    files = suite(entry | {"PatchedResource": "x.yaml"}, policies=labelling(a="b"), name="old")
    result = run("test .", files | {"x.yaml": pod("bad", labels={"app": "web", "a": "b"})})
    assert (result.exit_code, result.stdout.splitlines()[1]) == (0, "  ok    p/r on bad: pass")


def test_mutators_run_as_listed_and_feed_the_validators(run):
    files = suite(
        expect("bad", "pass", "z", "r", patchedResources="z.yaml"),
        expect("bad", "pass", "a", "r", patchedResources="a.yaml"),
        expect("bad", "pass"),
        policies=[label_policy(), labelling("z", team="z"), labelling("a", team="a")],
    )
    patched = {f"{team}.yaml": pod("bad", labels={"app": "web", "team": team}) for team in "za"}
    assert run("test .", files | patched).stdout.endswith("3 tests passed and 0 tests failed\n")


def test_a_wrong_result_is_explained(run):
    files = suite(
        expect("bad", "pass"),
        expect("bad", "pass", "p", "r", patchedResources="x.yaml"),
        expect("good", "pass"),
        policies=[label_policy(), labelling(a="b")],
    )
    output = run("test . --fail-only", files | {"x.yaml": pod("bad", labels={"app": "web", "a": "c"})}).stdout
    assert "expected pass, got fail\n        metadata.labels.team: the label team is required" in output
    assert "        -    a: c\n        +    a: b\n" in output
    assert "on good" not in output


CHECKS = {  # name: (the check, whether it holds by resource)
    "every result": ({"assert": {"status": "pass"}}, {"good": True, "bad": False, "deploy": False}),
    "by resource": (
        {"match": {"resource": {"metadata": {"name": "bad"}}}, "assert": {"ruleType": "Validation"}},
        {"bad": True},
    ),
    "by policy and rule": (
        {
            "match": {"policy": {"kind": "ClusterPolicy"}, "rule": {"(starts_with(name, 'auto'))": True}},
            "assert": {"(contains(message, 'team'))": True},
        },
        {"deploy": True},
    ),
    "each item, and a whole list": (
        {
            "match": {"resource": {"spec": {"~.containers": {"name": "app"}, "containers": [{}]}}},
            "error": {"status": "('fail')"},
        },
        {"good": True, "bad": False},
    ),
    "an expression that fails": (
        {"match": {"rule": {"name": "autogen-check"}}, "error": {"(abs(name))": 1}},
        {"deploy": False},
    ),
    "nothing selected": ({"match": {"rule": {"name": "chek"}}, "assert": {}}, {"any resource": False}),
}


@pytest.mark.parametrize("check, holds", CHECKS.values(), ids=list(CHECKS))
def test_checks(run, check, holds):
    rows = json.loads(run("test . -o json", suite(checks=[check])).stdout)
    assert {row["resource"]: row["ok"] for row in rows} == holds


UNLOADABLE = {
    "a missing file": ({"resources": ["gone.yaml"]}, None, "gone.yaml: cannot be read: No such file"),
    "a misspelt field": ({"polices": []}, None, "did you mean 'policies'?"),
    "Envoy": (
        {"envoyPayloads": ["e.json"]},
        None,
        "envoyPayloads: payloads of HTTP and Envoy are not supported",
    ),
    "a reply twice": (
        {"apiCallResponses": [{"urlPath": "/a", "response": {}}] * 2},
        None,
        "[1]: this is given twice",
    ),
    "an empty entry": ({"globalContextEntries": [{"name": "a"}]}, None, "give either data, or resources"),
    "a bad projection": (
        {"globalContextEntries": [{"name": "a", "data": {}, "fieldPath": "length(`1`)"}]},
        None,
        "globalContextEntries[0].fieldPath",
    ),
    "a stray field that decides": (
        {},
        label_policy() + "  failurePolcy: Ignore\n",
        "did you mean 'failurePolicy'?",
    ),
    "no results": ({"results": []}, None, "the test expects nothing"),
    "an empty check": ({"checks": [{}]}, None, "checks[0]: the check expects nothing"),
    "a bad check": ({"checks": [{"assert": {"(lenght(name))": 1}}]}, None, "did you mean 'length'?"),
    "an unknown result": ({"results": [expect("bad", "ok")]}, None, "results[0].result: 'ok' is not a valid"),
    "a bad expression": ({}, denying("{{ lenght(@) }}", 1), "did you mean 'length'?"),
}


@pytest.mark.parametrize("fields, document, message", UNLOADABLE.values(), ids=list(UNLOADABLE))
def test_a_test_that_cannot_load_is_one_row(run, fields, document, message):
    files = suite(expect("bad", "fail"), policies=document)
    files["kyverno-test.yaml"] |= fields
    sound = {f"z/.kyverno-test/{name}": file for name, file in suite(expect("bad", "fail")).items()}
    result = run("test . -o json", files | sound)
    broken, other = json.loads(result.stdout)
    assert (result.exit_code, broken["ok"], other["ok"]) == (2, False, True)
    assert message in broken["error"]


def test_a_stray_field_in_a_policy_is_a_warning(run):
    result = run("test .", suite(expect("bad", "fail"), policies=label_policy() + "  backgrond: true\n"))
    assert result.exit_code == 0
    assert "did you mean 'background'?" in result.stderr


def test_junit(run):
    files = suite(expect("good", "pass"), expect("<b>\x1b", "pass")) | {"z/kyverno-test.yaml": "policies: 1"}
    root = ElementTree.fromstring(run("test . -o junit", files).stdout)
    assert [root.get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert [(case.get("name"), [part.tag for part in case]) for case in root.iter("testcase")] == [
        ("require-team/check on good", []),
        ("require-team/check on <b>\\u001b", ["failure"]),
        ("load", ["error"]),
    ]


FLAGS = {
    "-t resource=go*": (0, "1 tests passed and 0 tests failed"),
    "-t resource=none": (2, "selects no result"),
    "-t resorce=good": (2, "is not policy=NAME"),
    "-f other.yaml": (2, "there is no other.yaml below ."),
    "-o markdown": (1, "| kyverno-test.yaml | require-team | check | good | pass | pass | True |  |"),
    "-o yaml": (1, "  actual: fail\n  ok: false\n"),
}


@pytest.mark.parametrize("flags", FLAGS)
def test_flags(run, flags):
    result = run(f"test . {flags}", suite(expect("good", "pass"), expect("bad", "pass")))
    assert result.exit_code == FLAGS[flags][0]
    assert FLAGS[flags][1] in result.output


def reply(status, tier, **address):
    return {"urlPath": "/api/v1/tiers", "response": {"statusCode": status, "body": {"tier": tier}}, **address}


REPLIES = {
    "any method": ([reply(200, "closed")], "fail"),
    "its own method first": ([reply(200, "closed"), reply(200, "open", method="get")], "pass"),
    "another method": ([reply(200, "open", method="POST")], "error"),
    "a refusal": ([reply(500, "open")], "error"),
}


@pytest.mark.parametrize("replies, result", REPLIES.values(), ids=list(REPLIES))
def test_given_replies(run, replies, result):
    asking = denying(
        "{{ got.tier }}", "closed", context=[{"name": "got", "apiCall": {"urlPath": "/api/v1/tiers"}}]
    )
    files = suite(expect("good", result, "p", "r"), policies=asking, apiCallResponses=replies)
    assert run("test .", files).exit_code == 0


def test_a_given_entry_takes_the_place_of_the_real_one_and_keeps_its_projections(run):
    real = {
        "apiVersion": "kyverno.io/v2",
        "kind": "GlobalContextEntry",
        "metadata": {"name": "tiers"},
        "spec": {"apiCall": {"urlPath": "/a"}, "projections": [{"name": "first", "jmesPath": "[0]"}]},
    }
    asking = denying(
        "{{ got }}", "closed", context=[{"name": "got", "globalReference": {"name": "tiers.first"}}]
    )
    entries = [{"name": "tiers", "data": {"all": ["closed"]}, "fieldPath": "all"}]
    files = suite(expect("good", "fail", "p", "r"), policies=[asking, real], globalContextEntries=entries)
    assert run("test .", files).exit_code == 0


def test_each_result_may_have_its_own_operation(run):
    results = [expect("good", "fail", "p", "r", operation="UPDATE"), expect("good", "pass", "p", "r")]
    assert (
        run("test .", suite(*results, policies=denying("{{ request.operation }}", "UPDATE"))).exit_code == 0
    )


def test_payloads_of_one_name_are_told_apart_by_their_paths(run):
    spec = {"evaluation": {"mode": "JSON"}, "validations": [{"expression": "object.ok"}]}
    check = {
        "apiVersion": "policies.kyverno.io/v1",
        "kind": "ValidatingPolicy",
        "metadata": {"name": "p"},
        "spec": spec,
    }
    results = [expect("./a/x.json", "pass", "p"), expect("b/x.json", "fail", "p")]
    files = suite(*results, policies=check, jsonPayloads=["a/x.json", "b/x.json"])
    assert run("test .", files | {"a/x.json": '{"ok": true}', "b/x.json": '{"ok": false}'}).exit_code == 0
