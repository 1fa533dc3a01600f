"""What goes into the spool comes out of the database."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db.models import Sum

from admission.base.errors import PolicyError
from admission.cluster.queries import Get
from admission.cluster.recorded import RecordedCluster
from admission.engine.decide import decide
from admission.kube.review import Phase, Review
from admission.rule import PASS, Mode, Violation, failed
from portal.config import config
from portal.log.models import Body, Decision, HourlyCalls, HourlyFindings
from portal.log.storing import decisions_stored
from tests.portal.log.rig import NO_BAD, changed, refuse_bad, release, step
from tests.support.engine import Answers, captured, chain, pod, release_of
from tests.support.policies import label_policy
from tests.support.shared import shared


def test_every_real_request_comes_back_whole(log):
    names = [path.stem for path in shared("data", "reviews").glob("*.json")]
    names = [name for name in names if name not in ("secret-create", "pod-exec")]
    sent = {name: log.add_review(captured(name)) for name in names}
    assert len(sent) > 20
    for name, decision in sent.items():
        row, request = log.row(decision), captured(name).request
        if request["userInfo"].pop("extra", None):
            assert row["redacted"] == [["userInfo", "extra"]]
        assert row["request"] == request, name


def test_a_denial(log):
    decision = log.add(pod("bad"), userInfo={"username": "dev"}, dryRun=True)
    row = log.row(decision)
    assert row.pop("microseconds") >= row["results"][0].pop("microseconds")
    assert row.pop("time").endswith("Z")
    assert row == {
        "id": decision.id,
        "uid": decision.review.uid,
        "result": "denied",
        "cluster": "default",
        "phase": "validate",
        "operation": "CREATE",
        "group": "",
        "resource": "pods",
        "subresource": "",
        "kind": "Pod",
        "namespace": "shop",
        "name": "bad",
        "generate_name": "",
        "user": "dev",
        "release": 1,
        "dry_run": True,
        "allowed": False,
        "patched": False,
        "warned": False,
        "audited": False,
        "erred": False,
        "message": "[no-bad/rule] metadata.name: it is bad; rename it",
        "request": decision.review.request,
        "redacted": [],
        "patch": [],
        "patch_redacted": False,
        "facts": {},
        "results": [
            {
                "step": "no-bad",
                "policy": None,
                "chain": None,
                "rule": "rule",
                "mode": "enforce",
                "status": "fail",
                "message": "metadata.name: it is bad; rename it",
                "violations": [{"place": "metadata.name", "cause": "it is bad", "fix": "rename it"}],
            }
        ],
    }


def test_a_policy_that_an_exception_lifts(log):
    exception = {
        "apiVersion": "gatehouse.dev/v1",
        "kind": "Exception",
        "metadata": {"name": "legacy"},
        "spec": {
            "lifts": [{"step": "require-team"}],
            "objects": {"names": ["web"]},
            "reason": "old",
            "owner": "platform",
            "ends": "2999-01-01",
        },
    }
    log.add(rules=release_of(label_policy(), chain({"policy": "require-team"}), exception))
    (result,) = log.rows(policy="require-team")[0]["results"]
    assert (result["policy"], result["chain"], result["status"], result["lifted_by"]) == (
        "ClusterPolicy.kyverno.io/require-team",
        "default",
        "skip",
        "legacy",
    )


def test_the_record_is_enough_to_decide_again(log):
    def stamp(review, door):
        size = len(door.ask(Get("v1", "things", "shop", "big"))["data"]["text"])
        return changed(review, ("metadata", "labels", "x"), f"{size} {door.now()} {door.random(4).hex()}")

    rules = release(step("stamp", stamp, Phase.MUTATE))
    cluster = Answers({Get("v1", "things", "shop", "big"): {"data": {"text": "x" * 5000}}})
    first = log.add(rules=rules, phase=Phase.MUTATE, cluster=cluster)
    row = log.row(first)
    again = decide(rules, Review(row["request"], Phase.MUTATE), RecordedCluster(row["facts"]))
    assert again.patch == row["patch"] == row["results"][0]["patch"] == first.patch != []


def test_a_refusal_past_the_limits(log):
    log.writer.append_refusal("u-1", Phase.MUTATE, 3, "too large")
    (row,) = log.rows(result="denied", release=3)
    assert (row["uid"], row["message"], row["request"], row["results"]) == ("u-1", "too large", None, [])


def nested(depth):
    value = "x" * 600
    for _ in range(depth):
        value = [value]
    return value


AWKWARD = {  # name: (manifest, a denial's text, the stored name, the stored message)
    "NUL": (pod("a\0b"), "c\0d", "a\ufffdb", "c d"),
    "lone surrogate": (pod(), "a\ud800b", "web", "a b"),
    "long name": (pod("é" * 9000), "no", "é" * 158, "no"),
    "tabs and newlines": (pod("a\tb\nc"), "d\te\nf", "a\tb\nc", "d e f"),
    "as deep as is allowed": (pod(spec={"x": nested(252)}), "no", "web", "no"),
}


@pytest.mark.parametrize("manifest, text, name, message", AWKWARD.values(), ids=list(AWKWARD))
def test_awkward_text(log, manifest, text, name, message):
    row = log.row(log.add(manifest, release(step("s", lambda *_: failed(Violation(text, fix=""))))))
    assert (row["name"], row["message"], row["request"]["object"]) == (name, f"[s/rule] {message}", manifest)


def test_a_surrogate_in_a_fact_costs_only_that_character(log):
    query = Get("v1", "things", "shop", "odd")
    rules = release(step("s", lambda review, door: door.ask(query) and PASS))
    row = log.row(log.add(rules=rules, cluster=Answers({query: {"data": "a\ud800"}})))
    assert row["facts"] == {query.key: {"value": {"data": "a?"}}}


def test_what_repeats_is_stored_once_and_compressed(log):
    spec = {"nodeSelector": {f"key-{number}": "value" for number in range(2000)}}
    for number in range(5):
        log.add(pod(f"web-{number}", spec=spec), operation="UPDATE")
        log.flush()
    assert (Decision.objects.count(), Body.objects.count()) == (5, 2)  # the spec and the trace
    assert Body.objects.aggregate(size=Sum("size"))["size"] < len(str(spec)) / 4
    assert all(
        row["request"]["oldObject"]["spec"]["nodeSelector"] == spec["nodeSelector"] for row in log.rows()
    )


def test_threads_share_a_writer_while_it_seals(log):
    def add(number):
        if number % 20 == 0:
            log.writer.upkeep()
        return log.add(pod(f"bad-{number}" if number % 3 else "web")).id

    with ThreadPoolExecutor(8) as pool:
        ids = sorted(pool.map(add, range(400)))
    assert [row["id"] for row in log.rows()] == ids


def test_hourly_counts(log):
    audit = release(step("no-bad", refuse_bad, mode=Mode.AUDIT))
    for name, namespace, rules in [("web", "a", NO_BAD), ("bad", "a", NO_BAD), ("bad", "b", audit)] * 2:
        log.add(pod(name, namespace), rules)
        log.flush()
    calls = HourlyCalls.objects.values_list("namespace", "result").annotate(Sum("count"))
    assert sorted(calls) == [("a", "allowed", 2), ("a", "denied", 2), ("b", "audited", 2)]
    findings = HourlyFindings.objects.values_list("namespace", "step", "mode", "what").annotate(Sum("count"))
    assert sorted(findings) == [("a", "no-bad", "enforce", "fail", 2), ("b", "no-bad", "audit", "fail", 2)]
    assert HourlyCalls.objects.aggregate(t=Sum("microseconds")) == Decision.objects.aggregate(
        t=Sum("microseconds")
    )


def test_a_receiver_shares_the_transaction(log):
    seen = []

    def receiver(summaries, **_):
        seen.append([(one.name, [finding.step for finding in one.findings]) for one in summaries])
        if len(seen) == 1:
            raise RuntimeError("not now")

    log.add(pod("bad"))
    log.writer.upkeep()
    log.shipper.step()
    log.queue *= 3
    decisions_stored.connect(receiver)
    try:
        with pytest.raises(RuntimeError):
            log.work()
        assert not Decision.objects.exists()
        log.work()
    finally:
        decisions_stored.disconnect(receiver)
    assert (seen, Decision.objects.count()) == ([[("bad", ["no-bad"])]] * 2, 1)


SKIPS = {  # the variable: the names that are kept
    "pods": ["bad", "status"],
    "pods/*": ["bad", "ci", "web"],
    "resource=pods*,namespace=c?": ["bad", "status", "web"],
    "user=system:serviceaccount:ci:*; pods/status": ["bad", "web"],
    "operation=update": ["bad", "ci", "web"],
    "leases": ["bad", "ci", "status", "web"],
}


@pytest.mark.parametrize("rules, kept", SKIPS.items())
def test_noisy_resources_are_left_out_unless_something_happened(new_log, rules, kept):
    log = new_log(LOG_SKIP=rules)
    log.add(pod("web"))
    log.add(pod("bad"))
    log.add(pod("ci", "ci"), userInfo={"username": "system:serviceaccount:ci:runner"})
    log.add(pod("status"), operation="UPDATE", subResource="status")
    assert sorted(row["name"] for row in log.rows()) == kept


@pytest.mark.parametrize(
    "name, value, message",
    [
        ("SPOOL_SIZE", "2GB", "'2GB' is not a size of 64Ki or more; write one such as 500Mi or 2Gi"),
        ("LOG_KEEP_DENIED", "30", "'30' is not an age; write one such as 90m, 12h or 30d"),
        ("LOG_REDACT", "spec.password", "'spec.password' is not a path; write one such as ConfigMap:/data/* or /spec/password"),
        ("LOG_SHOW", "DB_PASSWORD", "'DB_PASSWORD' is not a path; write one such as ConfigMap:/data/* or /spec/password"),
        ("LOG_SHOW", "Secret:/data/a", "'Secret:/data/a' names a Secret's values, which are never shown; leave it out"),
        ("LOG_SKIP", "namespce=ci", "a rule has no field 'namespce'; did you mean 'namespace'?"),
        ("LOG_SKIP", "leases,events", "'leases,events' gives the resource twice; put a space between two rules"),
        ("LOG_SKIP", "pods, namespace=ci", "'pods,' has a stray comma; join a rule's fields by commas with no space"),
    ],
)  # fmt: skip
def test_a_mistaken_setting(monkeypatch, name, value, message):
    monkeypatch.setenv(f"GATEHOUSE_{name}", value)
    with pytest.raises(PolicyError) as raised:
        _ = config.log
    assert str(raised.value) == f"GATEHOUSE_{name}: {message}"
