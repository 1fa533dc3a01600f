"""Audit rules that need I/O run after the reply, and their results join the stored decision."""

import base64

import pytest
from django.db.models import Sum

from admission.base.errors import LookupFailed
from admission.kube.review import Phase
from admission.rule import Mode
from portal.findings.late_audits import MAX_ATTEMPTS
from portal.findings.models import Finding
from portal.log.models import HourlyCalls, HourlyFindings
from tests.portal.findings.audits import LIMITS, TOKEN, audit, check_status_after_deaths, looking_up, outcomes
from tests.portal.findings.rig import admit, findings, policy, publish
from tests.support.engine import Answers, pod

MARKER = "s3cr3t-marker"


@pytest.mark.parametrize(
    "answer, status, result",
    [
        ({"verdict": "fine"}, "pass", "allowed"),
        ({"verdict": "bad"}, "fail", "audited"),
        (LookupFailed("away"), "error", "error"),
    ],
)
def test_the_record_the_search_and_the_counts_show_the_outcome(log, answer, status, result):
    publish(looking_up())
    decision = admit(log, pod())
    assert outcomes(log.row(decision)) == [("asks", "deferred")]
    audit(log, {LIMITS: answer})
    row, wrong = log.row(decision), status != "pass"
    assert (outcomes(row), row["result"], row["allowed"]) == ([("asks", status)], result, True)
    assert len(log.rows(policy="asks")) == len(log.rows(result="audited")) == wrong
    assert row["message"].startswith("[asks/check] ") == wrong
    assert list(HourlyCalls.objects.filter(count__gt=0).values_list("result", "count")) == [(result, 1)]
    assert HourlyFindings.objects.aggregate(n=Sum("count", default=0))["n"] == wrong
    assert findings() == [("web", "asks", status)] * wrong


def test_it_uses_the_decisions_release_and_facts(log):
    publish(looking_up(), looking_up("acts", key="{{ found.verdict && 'fine' }}", failureAction="Enforce"))
    decision = admit(log, pod(), cluster=Answers({LIMITS: {"verdict": "then"}}))
    publish(looking_up(message="a newer wording"))
    assert audit(log, {LIMITS: {"verdict": "now"}}).asked == []
    assert "it is then" in log.row(decision)["message"]


def test_a_large_live_answer_is_recorded_for_replay(log):
    publish(looking_up())
    decision, answer = admit(log, pod()), {"verdict": "fine", "padding": "x" * 2000}
    audit(log, {LIMITS: answer})
    assert log.row(decision)["facts"][LIMITS.key] == {"value": answer}


def test_a_mutator_sees_what_the_earlier_ones_did(log):
    def labelling(name, labels, **rule):
        found = policy(
            name, rule={"mutate": {"patchStrategicMerge": {"metadata": {"labels": labels}}}, **rule}
        )
        del found["spec"]["rules"][0]["validate"]
        return found

    context = [{"name": "found", "apiCall": {"urlPath": LIMITS.path}}]
    publish(labelling("a", {"one": "1"}))
    both = "{{ request.object.metadata.labels.one }}-{{ found.verdict }}"
    publish(labelling("b", {"two": both}, context=context), mode=Mode.AUDIT)
    decision = admit(log, pod(), Phase.MUTATE)
    audit(log, {LIMITS: {"verdict": "x"}})
    row = log.row(decision)
    assert row["results"][1]["patch"] == [{"op": "add", "path": "/metadata/labels/two", "value": "1-x"}]
    assert (row["patch"], row["audited"]) == (decision.patch, True)


def test_a_redacted_value_is_never_guessed_at(log):
    reads = looking_up("reads", kind="Secret", key="{{ request.object.data.key }}")
    publish(reads, looking_up("blind", kind="Secret"))
    data = {"key": base64.b64encode(MARKER.encode()).decode()}
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "s", "namespace": "shop"},
        "data": data,
    }
    decision = admit(log, secret)
    audit(log, {LIMITS: {"verdict": "bad"}})
    row = log.row(decision)
    assert outcomes(row) == [("blind", "fail"), ("reads", "unknown")]
    assert (
        row["results"][1]["message"] == "not run after the reply: it reads object.data.key, which is redacted"
    )
    assert findings() == [("s", "blind", "fail")]


def test_a_secret_that_the_rule_looks_up_is_not_stored(log):
    publish(looking_up(query=TOKEN))
    decision = admit(log, pod())
    audit(log, {TOKEN: {"verdict": MARKER}})
    row = log.row(decision)
    assert (outcomes(row), Finding.objects.get().message) == ([("asks", "fail")], "it is {{ found.verdict }}")
    assert MARKER not in str(row)


@pytest.mark.parametrize("deaths, status", [(1, "fail"), (MAX_ATTEMPTS, "unknown")])
def test_it_outlives_a_dying_worker(log, deaths, status):
    check_status_after_deaths(log, deaths, status)
