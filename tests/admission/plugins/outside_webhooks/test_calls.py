"""Webhook steps in the engine, against TLS servers on loopback."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from admission.base.limits import Deadline
from admission.cluster.connection import Connection
from admission.cluster.live import Surroundings
from admission.cluster.recorded import RecordedCluster, record_facts
from admission.engine.reply import response
from admission.plugins.outside_webhooks import caller
from admission.rule import Status
from admission.spool.lines import decision_line
from admission.spool.redaction import Redactor
from devtools.credentials import write_credentials
from devtools.process import wait_until
from tests.admission.plugins.outside_webhooks.calls import (
    MUTATING,
    VALIDATING,
    WithSecrets,
    backend,
    message,
    run,
    step,
)
from tests.admission.plugins.outside_webhooks.hook_server import (
    POD_WRITES,
    SERVICE_HOST,
    denying,
    hook_server,
    labelling,
    patching,
)
from tests.admission.plugins.outside_webhooks.replies import ROWS, YES
from tests.support.engine import chain, pod

pytestmark = pytest.mark.servers


def statuses(decision):
    return {result.rule.name: result.status for result in decision.results}


@pytest.mark.parametrize("plugin, behaviour, codes, text", ROWS.values(), ids=list(ROWS))
def test_replies(hooks, outside, plugin, behaviour, codes, text):
    for policy, code in zip(("Fail", "Ignore"), codes, strict=True):
        decision = run(outside, step(hooks.hook(behaviour, failurePolicy=policy), plugin=plugin))
        reply = response(decision)
        assert reply.get("status", {"code": 201})["code"] == code
        assert text in decision.results[0].outcome.message
        assert "private remark" not in json.dumps(reply)


BUSY = {  # name: (its answers in turn, whether the pod is admitted, calls)
    "it says when to come back": ([(429, 0), (503, 0), YES], True, 3),
    "it does not": ([429, YES], False, 1),
    "too late": ([(429, 30), YES], False, 1),
    "it is not busy": ([(403, 0), YES], False, 1),
    "ten more times": ([(429, 0)] * 12, False, 11),
}


@pytest.mark.parametrize("answers, allowed, calls", BUSY.values(), ids=list(BUSY))
def test_a_busy_webhook(hooks, outside, answers, allowed, calls):
    left = iter(answers)
    hook = hooks.hook(lambda _: next(left))
    assert (response(run(outside, step(hook)))["allowed"], len(hooks.calls(hook))) == (allowed, calls)


def test_a_call_is_what_the_apiserver_would_send_and_its_connection_is_kept(hooks, outside):
    hook = hooks.hook(YES | {"warnings": ["careful"], "auditAnnotations": {"seen": "yes"}}, timeoutSeconds=3)
    hook["clientConfig"]["url"] += "/"
    user = {"username": "dev", "extra": {"scopes": ["a"]}}
    decision, _ = (run(outside, step(hook), request={"userInfo": user}) for _ in range(2))
    (_, path, headers, body, first), (*_, other, second) = hooks.server.calls[-2:]
    sent = json.loads(body)["request"]
    assert sent == decision.review.request | {"uid": sent["uid"]}
    assert len({sent["uid"], json.loads(other)["request"]["uid"], decision.review.uid}) == 3
    assert (path.lstrip("/0123456789"), headers["Authorization"], first) == ("?timeout=3s", None, second)
    reply = response(decision)
    assert (reply["warnings"], reply["auditAnnotations"]) == (["careful"], {"seen": "yes"})


def test_v1beta1_needs_only_a_verdict(hooks, outside):
    body = json.dumps({"response": {"allowed": True, "patch": labelling("old")["patch"]}}).encode()
    hook = hooks.hook(body, admissionReviewVersions=["v2", "v1beta1", "v1"])
    assert run(outside, step(hook, plugin=MUTATING)).object["metadata"]["labels"]["old"] == "yes"
    assert run(outside, step(hook)).allowed
    assert hooks.calls(hook)[0][1]["apiVersion"] == "admission.k8s.io/v1beta1"


def test_validators_of_all_steps_wait_together_and_every_denial_is_told(hooks, outside):
    everyone = threading.Barrier(3, timeout=8)
    details = {"causes": [{"field": "spec.a", "message": "too big"}]}
    answers = [
        denying(message="one", code=422, reason="Invalid", details=details),
        denying(),
        denying(message="three", code=429),
    ]
    a, b, c = (
        hooks.hook(lambda _, answer=answer: (everyone.wait(), answer)[1], name)
        for name, answer in zip("abc", answers, strict=True)
    )
    status = response(run(outside, step(a, b), step(c, name="later")))["status"]
    assert (status["code"], status["reason"], status.get("details")) == (422, "Invalid", None)
    assert status["message"].splitlines()[1:] == [
        f"- [{VALIDATING}/a] denied the request: one (status 422)",
        f"- [{VALIDATING}/a] spec.a: too big",
        f"- [{VALIDATING}/b] denied the request without explanation",
        "- [later/c] denied the request: three (status 429)",
    ]
    assert [len(hooks.calls(hook)) for hook in (a, b, c)] == [1, 1, 1]


@pytest.mark.parametrize("policy, seen", [("Never", [1]), ("IfNeeded", [1, 3])])
def test_mutators_run_by_configuration_name_and_again_if_asked(hooks, outside, policy, seen):
    first, second = hooks.hook(labelling("a"), reinvocationPolicy=policy), hooks.hook(labelling("b"), "b")
    items = [
        {"metadata": {"name": "z"}, "webhooks": [second]},
        {"metadata": {"name": "y"}, "webhooks": [first]},
    ]
    decision = run(outside, step(plugin=MUTATING, config={"kind": "List", "items": items}))
    assert list(decision.object["metadata"]["labels"]) == ["team", "a", "b"]
    counts = [
        [len(one["object"]["metadata"]["labels"]) for one in hooks.requests(h)] for h in (first, second)
    ]
    assert counts == [seen, [2]]


def test_a_patch_on_delete_refuses(hooks, outside):
    hook = hooks.hook(labelling("a"), failurePolicy="Ignore", rules=[POD_WRITES | {"operations": ["*"]}])
    assert "has no object" in message(
        run(outside, step(hook, plugin=MUTATING), request={"operation": "DELETE"})
    )


@pytest.mark.parametrize(
    "behaviour, text",
    [
        (b" " * (caller.MAX_BYTES + 1), "limit of 8,388,608 bytes"),
        (b'{"a":' * 300 + b"1" + b"}" * 300, "limit of 256 levels"),
        (patching(*({"op": "copy", "from": "/spec", "path": f"/spec/{n}"} for n in range(60))), "limit"),
    ],
    ids=["large", "deep", "doubling"],
)
def test_replies_are_bounded(hooks, outside, behaviour, text):
    deadline = Deadline(10 if type(behaviour) is bytes else 1)
    assert text in message(run(outside, step(hooks.hook(behaviour), plugin=MUTATING), deadline=deadline))


@pytest.mark.parametrize("timeout, seconds", [(1, 30), (30, 2.5)], ids=["its own", "the request's"])
def test_a_hook_that_hangs_ends_at_the_nearer_time_limit(hooks, outside, timeout, seconds):
    hung = hooks.hook(hooks.hang, "hung", failurePolicy="Ignore", timeoutSeconds=timeout)
    decision = run(outside, step(hung, hooks.hook(YES, "quick")), deadline=Deadline(seconds))
    assert (decision.allowed, statuses(decision)) == (True, {"hung": Status.ERROR, "quick": Status.PASS})
    limit = re.search(r"no whole reply within the time limit of (\S+) s", decision.results[0].outcome.message)
    assert float(limit[1]) <= min(timeout, seconds * caller.TIME_SHARE)


@pytest.mark.parametrize("limit, others", [("MAX_WAITING_FOR_ONE", True), ("MAX_WAITING", False)])
def test_only_so_many_wait(hooks, outside, monkeypatch, limit, others):
    monkeypatch.setattr(caller, limit, 2)
    go = threading.Event()
    slow = hooks.hook(lambda _: go.wait(30) and YES, timeoutSeconds=30)
    with ThreadPoolExecutor() as pool:
        waiting = [pool.submit(run, outside, step(slow), deadline=Deadline(30)) for _ in range(2)]
        wait_until(lambda: len(hooks.calls(slow)) == 2, "both calls")
        refused, other = run(outside, step(slow)), run(outside, step(hooks.hook(YES)))
        go.set()
    assert "the limit of 2" in message(refused)
    assert [other.allowed, *(one.result().allowed for one in waiting)] == [others, True, True]
    assert run(outside, step(slow)).allowed


FAILURE_POLICIES = {  # name: (the step's fields, the hook's, allowed)
    "closed by default": ({}, {}, False),
    "the old plugin is open": ({"plugin": "GenericAdmissionWebhook"}, {}, True),
    "unless the hook says": ({"plugin": "GenericAdmissionWebhook"}, {"failurePolicy": "Fail"}, False),
    "v1beta1 is open": ({"config": {"apiVersion": "admissionregistration.k8s.io/v1beta1"}}, {}, True),
    "the step overrides": ({"failurePolicy": "Ignore"}, {"failurePolicy": "Fail"}, True),
}


@pytest.mark.parametrize("fields, own, allowed", FAILURE_POLICIES.values(), ids=list(FAILURE_POLICIES))
def test_failure_policy(hooks, outside, fields, own, allowed):
    decision = run(outside, step(hooks.hook(500, **own), **fields))
    assert (decision.allowed, decision.results[0].status) == (allowed, Status.ERROR)


def condition(*expressions):
    return {"matchConditions": [{"name": f"c{i}", "expression": e} for i, e in enumerate(expressions)]}


WHO = {  # name: (the hook's fields, its status or None)
    "no rules": ({"rules": []}, None),
    "another resource": ({"rules": [POD_WRITES | {"resources": ["pods/exec"]}]}, None),
    "object labels": ({"objectSelector": {"matchLabels": {"team": "shop"}}}, Status.PASS),
    "other object labels": ({"objectSelector": {"matchLabels": {"team": "bank"}}}, None),
    "another operation": ({"rules": [POD_WRITES | {"operations": ["DELETE"]}]}, None),
    "another scope": ({"rules": [POD_WRITES | {"scope": "Cluster"}]}, None),
    "namespace labels": (
        {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "shop"}}},
        Status.PASS,
    ),
    "other namespace labels": ({"namespaceSelector": {"matchLabels": {"inject": "on"}}}, None),
    "a true condition": (condition("request.namespace == 'shop'"), Status.PASS),
    "a false one beside an error": (condition("object.a == 1", "false"), None),
    "an error": (condition("object.a == 1"), Status.ERROR),
}


@pytest.mark.parametrize("fields, status", WHO.values(), ids=list(WHO))
def test_who_is_called(hooks, outside, fields, status):
    hook = hooks.hook(YES, "b", **fields)
    assert statuses(run(outside, step(hooks.hook(YES), hook))).get("b") is status
    assert len(hooks.calls(hook)) == (status is Status.PASS)


def test_an_exception_lifts_one_hook_which_is_then_not_called(hooks, outside):
    kept, lifted = hooks.hook(YES), hooks.hook(denying(), "b.example.com")
    spec = {"reason": "migration", "owner": "shop", "ends": "2999-01-01", "objects": {"names": ["web"]}}
    exception = chain() | {
        "kind": "Exception",
        "spec": spec | {"lifts": [{"step": VALIDATING, "rules": ["b.example.com"]}]},
    }
    decision = run(outside, step(kept, lifted), beside=[exception])
    assert statuses(decision) == {"a.example.com": Status.PASS, "b.example.com": Status.SKIP}
    assert hooks.calls(lifted) == []


SIDE_EFFECTS = {  # name: (sideEffects, the step's mode, options of the run, dryRun as sent, status)
    "a real request": ("NoneOnDryRun", "enforce", {}, [False], Status.PASS),
    "a dry run": ("NoneOnDryRun", "enforce", {"request": {"dryRun": True}}, [True], Status.PASS),
    "outside the webhook": ("NoneOnDryRun", "enforce", {"may_write": False}, [True], Status.PASS),
    "warn": ("NoneOnDryRun", "warn", {}, [True], Status.PASS),
    "audit waits for a worker": ("None", "audit", {"audit_seconds": 1}, [], Status.DEFERRED),
    "some, real": ("Some", "enforce", {}, [False], Status.PASS),
    "some, on a dry run": ("Some", "enforce", {"request": {"dryRun": True}}, [], Status.FAIL),
    "some, outside the webhook": ("Some", "enforce", {"may_write": False}, [], Status.SKIP),
    "unknown, in warn": ("Unknown", "warn", {}, [], Status.SKIP),
}


@pytest.mark.parametrize(
    "effects, mode, options, sent, status", SIDE_EFFECTS.values(), ids=list(SIDE_EFFECTS)
)
def test_side_effects(hooks, outside, effects, mode, options, sent, status):
    both = [hooks.hook(YES, name, sideEffects=effects) for name in "ab"]
    decision = run(outside, step(*both, mode=mode), **options)
    assert statuses(decision) == {"a": status, "b": status}
    assert [[request["dryRun"] for request in hooks.requests(hook)] for hook in both] == [sent, sent]
    assert len(decision.facts.answers) == 2 * len(sent)


def test_a_hook_does_not_keep_an_object_in_deletion_for_an_old_violation(hooks, outside):
    hook, going = hooks.hook(denying()), {"deletionTimestamp": "2026-01-01T00:00:00Z"}
    request = {"operation": "UPDATE", "old": pod(finalizers=["a"], **going)}
    assert run(outside, step(hook), obj=pod(**going), request=request).allowed
    assert [one["dryRun"] for one in hooks.requests(hook)] == [False, True]


def test_a_record_answers_for_the_same_request_only(hooks, outside):
    steps = step(hooks.hook(denying(message="no")), hooks.hook(500, "b"))
    first = run(outside, steps, request={"userInfo": {"username": "dev", "extra": {"a": ["b"]}}})
    facts, calls = json.loads(json.dumps(record_facts(first.facts))), len(hooks.server.calls)
    assert "nginx" not in json.dumps(facts)
    request = {"userInfo": {"username": "dev"}, "uid": "another"}
    again = run(RecordedCluster(facts), steps, request=request, may_write=False)
    assert [result.outcome for result in again.results] == [result.outcome for result in first.results]
    assert "not recorded" in message(run(RecordedCluster(facts), steps, obj=pod("other"), request=request))
    assert len(hooks.server.calls) == calls


@pytest.mark.parametrize(
    "answer",
    [
        denying(message="hunter2 is weak"),
        patching({"op": "add", "path": "/type", "value": "hunter2"}) | {"warnings": ["hunter2"]},
    ],
)
def test_a_reply_about_a_secret_is_not_recorded(hooks, outside, answer):
    hook = hooks.hook(answer, rules=[POD_WRITES | {"resources": ["secrets"]}])
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"a": "hunter2"}}
    decision = run(outside, step(hook, plugin=MUTATING), obj=secret)
    assert "hunter2" in json.dumps(response(decision))
    assert b"hunter2" not in decision_line(decision, Redactor().redact(decision, None))
    assert list(record_facts(decision.facts).values()) == [{"redacted": True}]


def test_a_host_must_be_allowed_and_a_certificate_trusted(hooks, outside):
    hook = hooks.hook(YES)
    with closing(Surroundings(Connection())) as closed:
        assert f"--allow-host {hooks.place}" in message(run(closed, step(hook)))
    del hook["clientConfig"]["caBundle"]
    assert "CERTIFICATE_VERIFY_FAILED" in message(run(outside, step(hook)))
    assert hooks.calls(hook) == []


@pytest.mark.parametrize("name, allowed", [("guard", True), ("other", False)])
def test_a_service_is_reached_at_its_given_address_under_its_own_name(hooks, outside, name, allowed):
    hook = hooks.hook(YES)
    path = hook["clientConfig"].pop("url").removeprefix(hooks.server.url)
    hook["clientConfig"]["service"] = {"namespace": "policy", "name": name, "path": path}
    decision = run(outside, step(hook, config={"serviceAddresses": {"*.policy.svc": hooks.place}}))
    assert decision.allowed is allowed
    assert [headers["Host"] for headers, *_ in hooks.calls(hook)] == [f"{SERVICE_HOST}:443"] * allowed


def test_credentials_come_from_an_allowed_secret_and_stay_out_of_the_record(tmp_path):
    write_credentials(tmp_path, "unused")
    pair = {name: (tmp_path / name).read_text() for name in ("tls.crt", "tls.key")}
    secrets = {"client": pair | {"token": "open-sesame\n"}, "empty": {"a": "b"}}
    with (
        hook_server(tmp_path / "server", tmp_path / "tls.crt") as hooks,
        closing(WithSecrets(hooks.place, secrets)) as cluster,
    ):
        hook = hooks.hook(YES)
        for credentials, text in (
            ({"elsewhere:443": "policy/client"}, "failed calling the webhook"),
            ({"*": "bank/client"}, "allow it with --allow-secret bank/client"),
            ({"*": "policy/gone"}, "there is no Secret policy/gone"),
            ({"*": "policy/empty"}, "has no tls.crt, token or password"),
        ):
            assert text in message(run(cluster, step(hook, config={"credentials": credentials})))
        credentials = {"*": "policy/gone", hooks.place: "policy/client"}
        decision = run(cluster, step(hook, config={"credentials": credentials}))
    assert decision.allowed
    assert [headers["Authorization"] for headers, *_ in hooks.calls(hook)] == ["Bearer open-sesame"]
    assert list(record_facts(decision.facts).values()) == [{"value": YES}]
    assert b"sesame" not in decision_line(decision, Redactor().redact(decision, None))


BACKENDS = {  # name: (its answers in turn, config, the status of each of two requests, calls)
    "an approval is kept": ([YES], {}, [201, 201], 1),
    "a refusal is kept": ([{"reason": "old"}], {}, [403, 403], 1),
    "unless told not to": ([{"reason": "old"}, YES], {"denyTTL": -1}, [403, 201], 2),
    "nor an approval": ([YES, {}], {"allowTTL": -1}, [201, 403], 2),
    "a failure is neither kept nor retried": ([404, YES], {}, [403, 201], 2),
    "rubbish": ([b"?", b"?"], {}, [403, 403], 2),
    "passing faults are retried": ([429, None, 500, 504, YES], {}, [201, 201], 5),
    "it says when to come back": ([(503, 0), YES], {"retryBackoff": 60_000}, [201, 201], 2),
    "and is not asked sooner": ([(429, 3600)] * 2, {}, [403, 403], 2),
    "five times": ([500] * 10, {}, [403, 403], 10),
    "within the request's time": ([500] * 2, {"retryBackoff": 60_000}, [403, 403], 2),
    "defaultAllow": ([404, {}], {"defaultAllow": True}, [201, 403], 2),
}


@pytest.mark.parametrize("answers, config, codes, calls", BACKENDS.values(), ids=list(BACKENDS))
def test_image_backend(hooks, outside, answers, config, codes, calls):
    left, before = iter(answers), len(hooks.server.calls)
    asking = backend(hooks, lambda _: next(left), **config)
    replies = [response(run(outside, asking, obj=pod(name))) for name in ("one", "two")]
    assert [reply.get("status", {"code": 201})["code"] for reply in replies] == codes
    assert len(hooks.server.calls) - before == calls
    assert replies[0].get("auditAnnotations") == (
        {"failed-open": "true"} if "defaultAllow" in config else None
    )


def test_what_an_image_backend_is_asked(hooks, outside):
    asked, ticket = [], {"a.image-policy.k8s.io/ticket": "7"}
    asking = backend(hooks, lambda spec: asked.append(spec) or YES | {"auditAnnotations": {"a": "b"}})
    spec = {"initContainers": [{"image": "init"}], "ephemeralContainers": [{"image": "debug"}]}
    obj = pod(spec=spec, annotations=ticket | {"other": "x"})
    assert response(run(outside, asking, obj=obj))["auditAnnotations"] == {"a": "b"}
    run(outside, asking, obj=obj, request={"operation": "UPDATE", "subResource": "ephemeralcontainers"})
    assert asked == [
        {"containers": [{"image": image} for image in images], "annotations": ticket, "namespace": "shop"}
        for images in (["nginx:1.27", "init"], ["debug"])
    ]
