"""The chain runner: order, modes, failure policies and exceptions, with plugins made for the purpose."""

import base64
import json
from dataclasses import replace

import pytest

from admission.base.errors import Invalid, LookupFailed
from admission.cluster.no_cluster import NoCluster
from admission.cluster.queries import ApiCall, Get, HttpCall, ListObjects, Now
from admission.cluster.recorded import RecordedCluster, record_facts
from admission.documents.schema import Spec
from admission.engine.decide import admit, decide
from admission.engine.reply import response
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Phase
from admission.plugin import Advice, Changed, Plugin
from admission.releases import chains
from admission.rule import Mode, Violation
from admission.targets import EVERYTHING
from admission.values import dig, with_value
from tests.support.engine import Answers, chain, mutate, pod, release_of, validate

TRAIL = ("metadata", "annotations", "trail")


class Config(Spec):
    text: str = ""


def append(review, config, door):
    yield Changed(with_value(review.subject, TRAIL, (dig(review.subject, *TRAIL) or "") + config.text))


def deny(review, config, door):
    yield Violation(config.text or "no", "spec", "stop")


def need_trail(review, config, door):
    if not dig(review.subject, *TRAIL):
        yield Violation("no trail")


def keep_finalizers(review, config, door):
    if dig(review.object, "metadata", "finalizers") != dig(review.old_object, "metadata", "finalizers"):
        yield Violation("keep them")


def crash(review, config, door):
    raise KeyError("oops")


def look_up(review, config, door):
    yield Advice(door.ask(Get("v1", config.text or "configmaps", "shop", "a")) + door.random(4).hex())


def unsendable(review, config, door):
    yield Changed(with_value(review.object, TRAIL, {1, 2}))


@pytest.fixture(autouse=True)
def plugins(monkeypatch):
    base = Plugin(name="", summary="", config=Config, targets=lambda _: [EVERYTHING])
    made = {
        "Append": replace(base, mutate=append),
        "CrashEarly": replace(base, mutate=crash),
        "Unsendable": replace(base, mutate=unsendable),
        "Deny": replace(base, validate=deny),
        "DenyUser": replace(base, validate=deny, needs_user=True),
        "NeedTrail": replace(base, validate=need_trail),
        "KeepFinalizers": replace(base, validate=keep_finalizers),
        "Crash": replace(base, validate=crash),
        "LookUp": replace(base, validate=look_up),
    }
    monkeypatch.setattr(chains, "find_plugin", made.__getitem__)


def step(plugin, text="", **fields):
    return {"plugin": plugin, "name": plugin + text, "config": {"text": text}, **fields}


def test_chains_run_by_priority_then_name_and_each_mutator_sees_the_last():
    release = release_of(
        chain(step("Append", "d"), name="a", priority=1),
        chain(step("Append", "c"), name="c"),
        chain(step("Append", "a"), step("Append", "b"), name="b"),
    )
    reply = response(mutate(release, pod()))
    assert reply["patchType"] == "JSONPatch"
    patch = json.loads(base64.b64decode(reply["patch"]))
    assert patch == [{"op": "add", "path": "/metadata/annotations", "value": {"trail": "abcd"}}]


def test_validators_see_the_mutators_output_whatever_the_order():
    release = release_of(chain(step("NeedTrail"), step("Append", "a")))
    assert [decision.allowed for decision in admit(release, manifest_review(pod()), NoCluster())] == [
        True,
        True,
    ]
    assert not validate(release, pod()).allowed


def test_a_denial_lists_every_violation_and_its_id():
    decision = validate(release_of(chain(step("Deny", "a"), step("Deny", "b\nc"))), pod())
    assert response(decision)["status"] == {
        "status": "Failure",
        "code": 403,
        "reason": "Forbidden",
        "message": f"2 violations (decision {decision.id}):\n- [Denya] spec: a; stop\n- [Denyb c] spec: b c; stop",
    }


CRASHED = "[Crash] could not be checked: the step crashed with KeyError: 'oops'"
STRICTNESS = {  # name: (step, allowed, warnings, statuses recorded)
    "enforce by default": (step("Deny"), False, None, ["fail"]),
    "warn": (step("Deny", mode="warn"), True, ["[Deny] spec: no; stop"], ["fail"]),
    "audit": (step("Deny", mode="audit"), True, None, ["fail"]),
    "off, as YAML reads it unquoted": (step("Deny", mode=False), True, None, []),
    "by namespace": (step("Deny", namespaceModes={"shop": "audit"}), True, None, ["fail"]),
    "another namespace": (step("Deny", namespaceModes={"lab": "audit"}), False, None, ["fail"]),
    "on in one namespace": (
        step("Deny", mode="off", namespaceModes={"s*": "enforce"}),
        False,
        None,
        ["fail"],
    ),
    "the longer pattern": (step("Deny", namespaceModes={"*": "enforce", "sh*": "off"}), True, None, []),
    "an error fails closed": (step("Crash"), False, None, ["error"]),
    "unless ignored": (step("Crash", failurePolicy="Ignore"), True, [CRASHED], ["error"]),
    "an error in audit": (step("Crash", mode="audit"), True, None, ["error"]),
    "an error in warn": (step("Crash", mode="warn"), True, [CRASHED], ["error"]),
}


@pytest.mark.parametrize("spec, allowed, warnings, statuses", STRICTNESS.values(), ids=list(STRICTNESS))
def test_modes_and_failure_policies(spec, allowed, warnings, statuses):
    decision = validate(release_of(chain(spec)), pod())
    reply = response(decision)
    assert (reply["allowed"], reply.get("warnings")) == (allowed, warnings)
    assert [result.status for result in decision.results] == statuses


def test_a_forced_mode_leaves_off_steps_off():
    release = release_of(chain(step("Deny", "a"), step("Deny", "b", mode="off")), mode=Mode.WARN)
    assert response(validate(release, pod()))["warnings"] == ["[Denya] spec: a; stop"]


@pytest.mark.parametrize(
    "mode, warnings", [("audit", None), ("warn", ["[Appenda] would change /metadata/annotations"])]
)
def test_a_mutator_that_does_not_enforce_records_its_patch_and_makes_none(mode, warnings):
    decision = mutate(release_of(chain(step("Append", "a", mode=mode))), pod())
    assert response(decision) == {"uid": decision.review.uid, "allowed": True} | (
        {"warnings": warnings} if warnings else {}
    )
    assert decision.results[0].patch[0]["value"] == {"trail": "a"}


@pytest.mark.parametrize("broken", ["CrashEarly", "Unsendable"])
def test_a_broken_mutator_costs_only_its_own_step(broken):
    steps = step("Append", "a"), step(broken, failurePolicy="Ignore"), step("Append", "b")
    decision = mutate(release_of(chain(*steps)), pod())
    assert [result.status for result in decision.results] == ["pass", "error", "pass"]
    assert dig(decision.object, *TRAIL) == "ab"


def test_a_denial_and_a_delete_carry_no_patch():
    denied = response(mutate(release_of(chain(step("Append", "a"), step("CrashEarly"))), pod()))
    assert (denied["status"]["code"], denied.keys()) == (500, {"uid", "allowed", "status"})
    deleted = response(mutate(release_of(chain(step("Append", "a"))), pod(), operation="DELETE"))
    assert deleted.keys() == {"uid", "allowed"}


def test_a_scope_that_cannot_be_judged_is_an_error_for_each_step():
    steps = step("Deny", "a"), step("Deny", "b", failurePolicy="Ignore")
    release = release_of(chain(*steps, scope={"namespaceSelector": {"matchLabels": {"a": "b"}}}))
    cluster = Answers({Get("v1", "namespaces", "", "shop"): LookupFailed("the apiserver is away")})
    decision = validate(release, pod(), cluster)
    assert [(result.status, result.denies) for result in decision.results] == [
        ("error", True),
        ("error", False),
    ]


def test_explaining_lists_what_did_not_match():
    release = release_of(chain(step("Deny"), scope={"rules": [{"resources": ["services"]}]}))
    decision = decide(release, manifest_review(pod(), Phase.VALIDATE), NoCluster(), explain=True)
    assert [(r.status, r.outcome.note) for r in decision.results] == [
        ("unmatched", "the request is outside the scope of the chain default")
    ]


def test_recorded_facts_repeat_a_decision():
    release = release_of(chain(step("LookUp")))
    first = validate(release, pod(), Answers({Get("v1", "configmaps", "shop", "a"): "x"}))
    again = validate(release, pod(), RecordedCluster(json.loads(json.dumps(record_facts(first.facts)))))
    assert response(again) == response(first)
    assert response(first)["warnings"][0].startswith("x")
    assert not validate(release, pod(), RecordedCluster({})).allowed


def test_a_secret_that_was_read_is_marked_and_not_recorded():
    release = release_of(chain(step("LookUp", "secrets"), step("Deny")))
    decision = validate(release, pod(), Answers({Get("v1", "secrets", "shop", "a"): "hunter2"}))
    assert [result.read_secret for result in decision.results] == [True, False]
    assert "hunter2" not in json.dumps(record_facts(decision.facts))


def test_audit_steps_out_of_time_cannot_change_the_verdict():
    release = release_of(chain(step("LookUp", mode="audit"), step("LookUp", "pods")))
    cluster = Answers({Get("v1", name, "shop", "a"): "x" for name in ("configmaps", "pods")})
    decision = decide(release, manifest_review(pod(), Phase.VALIDATE), cluster, audit_seconds=0)
    assert [result.status for result in decision.results] == ["error", "pass"]


@pytest.mark.parametrize(
    "query, inside",
    [
        (Get("v1", "configmaps", "shop", "a"), True),
        (Get("v1", "configmaps", "bank", "a"), False),
        (Get("v1", "namespaces", "", "shop"), True),
        (Get("v1", "nodes", "", "shop"), False),
        (ListObjects("v1", "pods"), False),
        (ApiCall("/apis/apps/v1/namespaces/shop/deployments?limit=1"), True),
        (ApiCall("/api/v1/namespaces/shop/../bank/secrets"), False),
        (ApiCall("/api/v1/namespaces/shop/%2e%2e/bank/secrets"), False),
        (ApiCall("/api/v1/secrets?x=/namespaces/shop/"), False),
        (ApiCall("/api/v1/namespaces/shop/services/a/proxy/x"), False),
        (HttpCall("https://a.shop.svc/x"), True),
        (HttpCall("https://a.bank.svc.cluster.local/x"), False),
        (HttpCall("https://db-0.db.shop.svc/x"), True),
        (HttpCall("https://db-0.db.bank.svc.cluster.local/x"), False),
    ],
    ids=str,
)
def test_what_stays_in_a_namespace(query, inside):
    assert query.stays_in("shop") is inside


BEING_DELETED = {"deletionTimestamp": "2026-01-01T00:00:00Z"}
FINALIZERS = {  # name: (plugin, the new metadata, allowed)
    "an old violation lets a finalizer go": ("NeedTrail", {}, True),
    "not with another change": ("NeedTrail", {"labels": {"a": "b"}}, False),
    "not when one is added": ("NeedTrail", {"finalizers": ["c"]}, False),
    "an object being deleted is still checked": ("NeedTrail", {"finalizers": ["a", "b"]}, False),
    "a rule about finalizers holds": ("KeepFinalizers", {}, False),
    "a rule about the user holds": ("DenyUser", {}, False),
}


@pytest.mark.parametrize("plugin, metadata, allowed", FINALIZERS.values(), ids=list(FINALIZERS))
def test_removing_finalizers(plugin, metadata, allowed):
    old, new = pod(finalizers=["a", "b"], **BEING_DELETED), pod(**metadata, **BEING_DELETED)
    assert validate(release_of(chain(step(plugin))), new, operation="UPDATE", old=old).allowed is allowed


def test_a_mutator_does_not_turn_a_finalizer_removal_into_another_update():
    review = manifest_review(pod(), operation="UPDATE", old=pod(finalizers=["a"]))
    decisions = admit(release_of(chain(step("Append", "a"), step("Deny"))), review, NoCluster())
    assert [(decision.allowed, decision.patch) for decision in decisions] == [(True, []), (True, [])]


def exception(**spec):
    defaults = {"reason": "migration", "owner": "payments", "ends": "2027-03-31"}
    defaults |= {"lifts": [{"step": "Deny"}], "objects": {"namespaces": ["shop"], "names": ["web*"]}}
    metadata = {"name": "legacy"}
    return {
        "apiVersion": "gatehouse.dev/v1",
        "kind": "Exception",
        "metadata": metadata,
        "spec": defaults | spec,
    }


EXCEPTIONS = {  # name: (changes to the exception, now, lifted)
    "in force": ({}, "2027-03-31T23:59:59+00:00", True),
    "ended": ({}, "2027-04-01T00:00:00+00:00", False),
    "another step": ({"lifts": [{"step": "Other"}]}, "2027-01-01T00:00:00+00:00", False),
    "another object": ({"objects": {"names": ["db"]}}, "2027-01-01T00:00:00+00:00", False),
}


@pytest.mark.parametrize("changes, now, lifted", EXCEPTIONS.values(), ids=list(EXCEPTIONS))
def test_exceptions(changes, now, lifted):
    decision = validate(release_of(chain(step("Deny")), exception(**changes)), pod(), Answers({Now(): now}))
    assert (decision.allowed, decision.results[0].lifted_by) == (lifted, "legacy" if lifted else "")


@pytest.mark.parametrize(
    "changes, message",
    [({"ends": "01/02/2027"}, "is no date"), ({"objects": {}}, "every object"), ({"owner": None}, "'owner'")],
)
def test_an_exception_needs_an_end_an_owner_and_a_scope(changes, message):
    with pytest.raises(Invalid, match=message):
        release_of(exception(**changes))
