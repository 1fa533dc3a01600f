"""Findings follow admissions."""

from datetime import timedelta

import pytest
from django.utils import timezone

from admission.rule import Mode
from portal.clusters.models import only_cluster
from portal.config import config
from portal.findings import lifecycle
from portal.findings.checked_rules import active_checks
from portal.findings.models import Backlog, Finding, Subject
from tests.admission.replay.policies import kyverno
from tests.portal.findings.rig import admit, client_of, exception, findings, policy, publish, run, settle
from tests.portal.jobs.rig import period
from tests.support.engine import chain, pod

BAD, GOOD = pod(uid="1"), pod(uid="1", labels={"team": "a"})
FIX = (GOOD, {"operation": "UPDATE", "old": BAD})
DELETE = (BAD, {"operation": "DELETE"})

STORIES = {  # name: (the admissions after a bad pod's, how its findings stand)
    "it stays": ([], ["fail"]),
    "it is seen again": ([(BAD, {"operation": "UPDATE"})], ["fail"]),
    "fixed": ([FIX], ["fixed"]),
    "fixed in a dry run": ([(GOOD, {"operation": "UPDATE", "dryRun": True})], ["fail"]),
    "deleted": ([DELETE], ["deleted"]),
    "a relapse": ([FIX, (BAD, {"operation": "UPDATE", "old": GOOD})], ["fixed", "fail"]),
    "replaced unseen": ([(pod(uid="2"), {})], ["deleted", "fail"]),
    "a status update": ([(GOOD, {"operation": "UPDATE", "subResource": "status"})], ["fail"]),
    "an older failure is stored late": ([FIX, (BAD, {"ago": timedelta(minutes=1)})], ["fixed"]),
    "an older failure follows the deletion": ([DELETE, (BAD, {"ago": timedelta(minutes=1)})], ["deleted"]),
}


@pytest.mark.parametrize("admissions, expected", STORIES.values(), ids=list(STORIES))
def test_a_finding_follows_its_object(log, admissions, expected):
    publish(policy())
    for manifest, request in [(BAD, {}), *admissions]:
        admit(log, manifest, **request)
        settle(log)
    assert findings() == [("web", "team", state) for state in expected]
    assert not Backlog.objects.exists()


def test_one_batch_can_open_close_and_open_again(log):
    publish(policy())
    for manifest in (BAD, GOOD, BAD):
        admit(log, manifest, operation="UPDATE")
    settle(log)
    assert findings() == [("web", "team", "fixed"), ("web", "team", "fail")]


def test_first_seen_stays_and_last_seen_moves(log):
    publish(policy())
    admit(log, BAD, ago=timedelta(hours=2))
    settle(log)
    last = admit(log, BAD, operation="UPDATE", ago=timedelta(hours=1))
    settle(log)
    finding = Finding.objects.get()
    assert round((finding.last_seen - finding.first_seen) / timedelta(hours=1)) == 1
    assert (finding.decision.hex, finding.mode, "name a team" in finding.message) == (last.id, "audit", True)


def test_a_rule_that_generates_counts_as_no_check(log):
    made = {"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "namespace": "shop", "data": {"data": {}}}
    generator = kyverno("generator", generate=made)
    publish(policy(), generator, mode=Mode.AUDIT)
    assert {check.step for check in active_checks(only_cluster()).values()} == {"team"}


def test_a_denied_object_has_no_finding(log):
    publish(policy(failureAction="Enforce"))
    assert not admit(log, BAD).allowed
    settle(log)
    assert findings() == []


def test_an_update_that_is_let_through_with_its_old_violation_closes_nothing(log):
    config = {"defaults": {"enforce": "restricted"}}
    publish(chain({"plugin": "PodSecurity", "config": config, "mode": "audit"}))
    admit(log, BAD)
    settle(log)
    update = admit(log, GOOD, operation="UPDATE", old=BAD)
    settle(log)
    assert (log.row(update)["results"][0]["status"], findings()) == ("pass", [("web", "PodSecurity", "fail")])


def test_a_rule_that_reads_a_masked_value_leaves_the_others_their_second_look(log):
    def with_password(**metadata):
        manifest = pod(uid="1", **metadata)
        manifest["spec"]["containers"][0]["env"] = [{"name": "PASSWORD", "value": "weak"}]
        return manifest

    strong = {"spec": {"containers": [{"env": [{"value": "!weak"}]}]}}
    on_create = {"kinds": ["Pod"], "operations": ["CREATE"]}
    labelled = on_create | {"selector": {"matchLabels": {"old": "yes"}}}
    restricted = {"defaults": {"enforce": "restricted"}}
    publish(
        policy("password", pattern=strong, rule={"match": {"any": [{"resources": on_create}]}}),
        policy("team", rule={"match": {"any": [{"resources": on_create}]}}),
        policy("selective", rule={"match": {"any": [{"resources": labelled}]}}),
        chain({"plugin": "PodSecurity", "config": restricted, "mode": "audit"}),
    )
    admit(log, old := with_password(labels={"old": "yes"}))
    settle(log)
    admit(log, with_password(labels={"team": "a"}), operation="UPDATE", old=old)
    settle(log)
    assert findings() == [
        ("web", "PodSecurity", "fail"),
        ("web", "password", "fail"),
        ("web", "selective", "unmatched"),
        ("web", "team", "fixed"),
    ]


def test_an_exception_closes_it(log):
    publish(policy())
    admit(log, BAD)
    publish(exception(names=["web"]))
    admit(log, BAD, operation="UPDATE")
    settle(log)
    assert findings() == [("web", "team", "excepted")]


def test_it_closes_with_its_rule_and_is_removed_after_a_month(log):
    publish(policy(), policy("other"))
    admit(log, BAD)
    settle(log)
    admit(log, pod("late"))
    publish(policy(), mode=Mode.OFF)
    settle(log)
    assert findings() == [("late", "other", "fail"), ("web", "other", "fail"), ("web", "team", "rule_gone")]
    admit(log, pod("late"), operation="DELETE")
    settle(log)
    assert lifecycle.prune(only_cluster()) == 0
    long_ago = timezone.now() - timedelta(days=31)
    Finding.objects.exclude(closed_at=None).update(closed_at=long_ago)
    Subject.objects.update(seen_at=long_ago)
    assert (lifecycle.prune(only_cluster()), findings(), Subject.objects.count()) == (
        3,
        [("web", "other", "fail")],
        1,
    )


def test_pages_show_a_limited_user_only_their_namespaces(log):
    publish(policy(message="<script>alert(1)</script>"))
    admit(log, BAD)
    admit(log, pod("ledger", "bank"))
    settle(log)
    client, author = client_of("author", "shop"), client_of("author")
    page = client.get("/admin/findings/finding/").text
    assert ("shop/web" in page, "bank" in page, "<script>alert" in page) == (True, False, False)
    own = Finding.objects.get(subject__name="web")
    assert "&lt;script&gt;alert" in client.get(f"/admin/findings/finding/{own.pk}/change/").text
    assert "shop/web" not in client.get("/admin/findings/finding/?state=closed").text
    assert "shop/web" not in author.get("/admin/findings/finding/?subject__namespace=bank").text
    starts = [
        who.post("/admin/findings/scan/start/").status_code for who in (client, client_of("viewer"), author)
    ]
    assert (starts, author.get("/admin/findings/scan/start/").status_code) == ([403, 403, 302], 405)


def test_a_mistyped_variable_fails_its_job_and_not_the_scheduler(db, monkeypatch):
    monkeypatch.setenv("GATEHOUSE_SCAN_EVERY", "hourly")
    assert period("scan") == 60
    assert (
        run("scan").error == "GATEHOUSE_SCAN_EVERY: 'hourly' is not an age; write one such as 90m, 12h or 30d"
    )
    monkeypatch.setenv("GATEHOUSE_SCAN_EVERY", "off")
    assert config.findings.scan_every == timedelta()
