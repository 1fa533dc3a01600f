"""The sum of a review's time and memory, and the part of them that a namespace's own policies get."""

import itertools
import json
import tracemalloc
from types import SimpleNamespace

import pytest

from admission.base import limits
from admission.base.errors import LookupFailed
from admission.base.limits import MIB, Deadline
from admission.cluster.no_cluster import NoCluster
from admission.engine.decide import decide
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Phase
from tests.admission.policies.cel.support import mutator, named, validator
from tests.admission.policies.kyverno.policies import deny, policy
from tests.support.engine import chain, pod, release_of

THOUSAND = "x" * 1000
HUGE = f"replace_all(replace_all('{'x' * 15}', 'x', '{THOUSAND}'), 'x', '{THOUSAND}')"
HUGE_IN_CEL = f"'{'x' * 15}'.replace('x', '{THOUSAND}').replace('x', '{THOUSAND}')"
SPEC = "request.object.spec"
ITEMS = list(range(20_000))
SIZEABLE = pod(spec={"text": "x," * 500_000, "items": ITEMS, "json": json.dumps([{}] * 200_000)})


def cluster_wide(*rules, name="zz", **spec):
    return policy(*rules, name=name, validationFailureAction="Enforce", failurePolicy="Ignore", **spec)


def tenants(*rules, name="a", action="Enforce"):
    own = {"kind": "Policy", "metadata": {"namespace": "shop"}}
    return policy(*rules, name=name, **own, validationFailureAction=action, failurePolicy="Ignore")


LOOP = f"list: {SPEC}.containers"
GUARD = (  # Its loops read the clock, and its function needs memory.
    f"validate: {{foreach: [{{{LOOP}, preconditions: [{{key: '{{{{ to_upper(element.name) }}}}', operator: Equals, value: APP}}], deny: {{}}}}]}}",
    f"mutate: {{foreach: [{{{LOOP}, patchStrategicMerge: {{spec: {{hostname: '{{{{ to_upper(element.name) }}}}'}}}}}}]}}",
)


def judged(documents, phase=Phase.VALIDATE, manifest=SIZEABLE, cluster=None, **options):
    review = manifest_review(manifest, phase)
    decision = decide(release_of(*documents), review, cluster or NoCluster(), **options)
    return {result.step.name: result for result in decision.results}


def variables(entry, count=20):
    """A rule that holds so many context entries at once."""
    context = [
        {"name": f"v{n}", **json.loads(json.dumps(entry).replace("NUMBER", str(n)))} for n in range(count)
    ]
    reads = [{"key": f"{{{{ type(v{n}) }}}}", "operator": "NotEquals", "value": "null"} for n in range(count)]
    return json.dumps({"context": context, "validate": {"deny": {"conditions": {"all": reads}}}})


def in_cel(expression, count=20):
    """Each variable has a text of its own, since equal ones may share one value."""
    check = " && ".join(f"variables.v{n} != null" for n in range(count))
    return {
        "variables": named(**{f"v{n}": f"{expression} // {n}" for n in range(count)}),
        "validations": [{"expression": check}],
    }


class Generous(NoCluster):
    def answer(self, query, deadline):
        return {"data": {"a": "x" * 10 * MIB}}


HOARDS = {
    "constants": variables({"variable": {"jmesPath": HUGE}}),
    "text with variables": variables({"variable": {"value": f"{{{{ {SPEC}.text }}}}" * 15}}),
    "split": variables({"variable": {"jmesPath": f"split({SPEC}.text, ',')"}}),
    "parsed JSON": variables({"variable": {"jmesPath": f"parse_json({SPEC}.json)"}}),
    "parsed YAML": variables({"variable": {"jmesPath": f"parse_yaml(join('', [{SPEC}.json, {SPEC}.json]))"}}),
    "projections": variables({"variable": {"jmesPath": f"{SPEC}.items[].{{a: b}}"}}, 60),
    "ranges of versions": variables({"variable": {"jmesPath": f"semver_compare('1.0.0', {SPEC}.text)"}}),
    "calls": variables({"apiCall": {"urlPath": "/api/v1/namespaces/shop/pods/pNUMBER"}}),
    "ConfigMaps": variables({"configMap": {"name": "cNUMBER", "namespace": "shop"}}),
}
CEL_HOARDS = {
    "strings": in_cel(HUGE_IN_CEL),
    "copies": in_cel(f"[{', '.join(['object.spec.text.upperAscii()'] * 15)}]"),
    "ranges": in_cel("lists.range(1000000)"),
    "comprehensions": in_cel(f"object.spec.items.map(n, [{'n, ' * 40}])"),
    "parsed JSON": in_cel("json.unmarshal(object.spec.json)"),
}
OF_TENANTS = "memory limit of 64 MiB for a namespace's own policies"


@pytest.mark.parametrize("rule", HOARDS.values(), ids=list(HOARDS))
def test_a_tenants_values_add_up(rule):
    results = judged([tenants(rule), cluster_wide(GUARD[0])], cluster=Generous(), deadline=Deadline(300))
    assert OF_TENANTS in results["shop/a"].outcome.message
    assert results["zz"].denies


@pytest.mark.parametrize("spec", CEL_HOARDS.values(), ids=list(CEL_HOARDS))
def test_a_tenants_values_add_up_in_cel(spec):
    documents = [validator(namespace="shop", name="a", **spec), cluster_wide(GUARD[0])]
    results = judged(documents, deadline=Deadline(300))
    assert OF_TENANTS in results["shop/a"].outcome.message
    assert results["zz"].denies


@pytest.mark.parametrize(
    "document",
    [
        cluster_wide(HOARDS["constants"]),
        cluster_wide(HOARDS["calls"]),
        validator(name="zz", **CEL_HOARDS["strings"]),
    ],
    ids=["variables", "lookups", "CEL"],
)
def test_the_clusters_values_add_up(document):
    result = judged([document], cluster=Generous(), deadline=Deadline(300))["zz"]
    assert (result.status, "memory limit of 256 MiB for one review" in result.outcome.message) == (
        "error",
        True,
    )


def test_patches_add_up():
    patch = "[JSONPatch{op: 'add', path: '/spec/cNUMBER', value: [object.spec.json, object.spec.json]}]"
    documents = [
        mutator(patch.replace("NUMBER", str(n)), name=f"a{n}", namespace="shop", failurePolicy="Ignore")
        for n in range(3)
    ]
    results = judged([*documents, cluster_wide(GUARD[1])], Phase.MUTATE, deadline=Deadline(300))
    assert [result.status for result in results.values()] == ["pass", "error", "error", "pass"]
    assert OF_TENANTS in results["shop/a1"].outcome.message


def test_a_message_takes_no_more_than_is_shown_and_changes_no_verdict():
    message = f"{{{{ {SPEC}.text }}}}" * 100 + f"{{{{ {HUGE} }}}}" * 5
    assert judged([tenants(deny(True, message=message))])["shop/a"].status == "fail"


def test_an_audit_rule_spends_nothing_that_decides():
    hoard = policy(HOARDS["constants"], name="a")
    results = judged(
        [hoard, cluster_wide(variables({"variable": {"jmesPath": HUGE}}, 14))],
        audit_seconds=300,
        deadline=Deadline(300),
    )
    assert "64 MiB for audit rules" in results["a"].outcome.message
    assert results["zz"].status == "fail"


def test_a_release_keeps_no_large_constant():
    tracemalloc.start()
    try:
        release = release_of(tenants(HOARDS["constants"]))
        assert release.rules and tracemalloc.get_traced_memory()[1] < 15 * MIB
    finally:
        tracemalloc.stop()


@pytest.fixture
def clock(monkeypatch):
    """Each look at it takes a hundredth of a second, so work that never looks is never stopped."""
    ticks = itertools.count()
    state = SimpleNamespace(waited=0.0)
    state.monotonic = lambda: state.waited + next(ticks) / 100
    monkeypatch.setattr(limits, "time", state)
    return state


class Silent(NoCluster):
    def __init__(self, clock):
        self.clock = clock

    def answer(self, query, deadline):
        self.clock.waited += deadline.remaining()
        raise LookupFailed("no answer in time")


MANY = range(2000)
BUSY = pod(spec={"items": list(MANY), "named": [{"name": "a"} for _ in MANY], "text": "ab" * 1000})
EACH = f"list: {SPEC}.items"
CALL = "context: [{name: v, apiCall: {urlPath: /api/v1/namespaces/shop/pods}}]\n"
SLOW = {  # name: (the phase, a rule)
    "loop": (Phase.VALIDATE, f"validate: {{foreach: [{{{EACH}, pattern: {{}}}}]}}"),
    "lookup": (Phase.VALIDATE, CALL + deny("{{ v }}")),
    "pattern": (Phase.VALIDATE, "validate: {pattern: {spec: {named: [{name: a}]}}}"),
    "alternatives": (Phase.VALIDATE, f"validate: {{pattern: {{spec: {{text: '{'*c* | ' * 2000}'}}}}}}"),
    "conditions": (
        Phase.VALIDATE,
        json.dumps(
            {"validate": {"deny": {"conditions": [{"key": 1, "operator": "Equals", "value": 1}] * 400}}}
        ),
    ),
    "wildcards": (Phase.VALIDATE, deny(f"{{{{ {SPEC}.items }}}}", "AnyIn", ["a*"])),
    "functions": (Phase.VALIDATE, deny(f"{{{{ {SPEC}.items[].abs(@) }}}}")),
    "one long search": (
        Phase.VALIDATE,
        deny(f"{{{{ regex_match('b{{1000}}', replace_all({SPEC}.text, 'a', '{'a' * 500}')) }}}}"),
    ),
    "mutating loop": (Phase.MUTATE, f"mutate: {{foreach: [{{{EACH}, patchStrategicMerge: {{}}}}]}}"),
    "mutating lookup": (Phase.MUTATE, CALL + "mutate: {patchStrategicMerge: {spec: {a: '{{ v }}'}}}"),
    "merge": (Phase.MUTATE, "mutate: {patchStrategicMerge: {spec: {named: [{(name): a, b: c}]}}}"),
    "JSON patch": (
        Phase.MUTATE,
        json.dumps(
            {
                "mutate": {
                    "patchesJson6902": json.dumps([{"op": "test", "path": "/kind", "value": "Pod"}] * 2000)
                }
            }
        ),
    ),
}


@pytest.mark.parametrize("phase, rule", SLOW.values(), ids=list(SLOW))
def test_slow_tenants_leave_the_cluster_its_time(clock, phase, rule):
    documents = [tenants(rule, name=name) for name in "abcd"]
    results = judged([*documents, cluster_wide(*GUARD)], phase, BUSY, Silent(clock), deadline=Deadline(9))
    assert [result.status for result in results.values()][:4] == ["error"] * 4
    assert "s for a namespace's own policies" in results["shop/d"].outcome.message
    assert results["zz"].denies or results["zz"].patch


def test_the_share_does_not_run_while_the_clusters_steps_do(clock):
    slow = cluster_wide(SLOW["lookup"][1], name="slow", webhookTimeoutSeconds=5)
    documents = [tenants(GUARD[0]), slow, tenants(GUARD[0], name="b")]
    order = chain({"policy": "shop/a"}, {"policy": "slow"}, {"policy": "shop/b"})
    results = judged([*documents, order], cluster=Silent(clock), deadline=Deadline(9))
    assert [result.status for result in results.values()] == ["fail", "error", "fail"]


def test_a_tenants_audit_rule_takes_time_from_nobody_else(clock):
    documents = [
        tenants(SLOW["loop"][1], action="Audit"),
        tenants(GUARD[0], name="b"),
        policy(GUARD[0], name="zz"),
    ]
    results = judged(documents, manifest=BUSY, deadline=Deadline(9), audit_seconds=0.9)
    assert [result.status for result in results.values()] == ["error", "fail", "fail"]
