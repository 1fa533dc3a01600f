"""Scans and Events, on a real apiserver."""

import base64
import gc
import itertools
import tracemalloc
from datetime import timedelta
from functools import partial

import pytest
from django.utils import timezone

from admission.base.errors import LookupFailed
from admission.cluster.api import Api
from devtools.process import wait_until
from portal.clusters.context import context_of
from portal.clusters.models import only_cluster
from portal.config import config
from portal.findings import deletions, events, lifecycle, scanning
from portal.findings.models import DELETIONS_JOB, Finding, Notice
from portal.jobs.handlers import Attempt
from portal.jobs.models import Job, JobSchedule
from portal.scheduling.foreground import run_here
from tests.portal.findings.rig import admit, exception, findings, policy, publish, run, settle
from tests.portal.jobs.rig import period
from tests.support.crds import install_crd
from tests.support.engine import chain

_numbers = itertools.count()


class Place:
    """A new namespace of the shared control plane."""

    def __init__(self, plane):
        self.plane, self.name = plane, f"scans-{next(_numbers)}"
        assert plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": self.name}}).status == 201

    def call(self, method, path, body=None, api="/api/v1"):
        reply = self.plane.request(method, f"{api}/namespaces/{self.name}/{path}", body)
        assert reply.status < 300, reply.body
        return reply.body

    def add(self, name, **labels):
        return self.call("POST", "configmaps", {"metadata": {"name": name, "labels": labels}})

    def policy(self, name="team", kind="ConfigMap", **fields):
        return policy(name, kind, namespaces=[self.name], **fields)


@pytest.fixture
def place(control_plane, log, monkeypatch):
    monkeypatch.setenv("GATEHOUSE_KUBECONFIG", str(control_plane.kubeconfig))
    return Place(control_plane)


def run_scan(attempt, page_size):
    scanning.run_scan(attempt, context_of(attempt.cluster), config.findings, config.masks, page_size)


def scan():
    job = run("scan")
    assert job.state == "done", job.error
    return job.result


def test_findings_open_and_close_with_the_cluster(place):
    for name in ("excepted", "fixed", "gone", "stays"):
        place.add(name)
    place.add("good", team="a")
    publish(place.policy(), exception(name="over", ends="2020-01-01", names=["stays"]))
    scan()
    assert findings() == [(name, "team", "fail") for name in ("excepted", "fixed", "gone", "stays")]
    place.call("PATCH", "configmaps/fixed", {"metadata": {"labels": {"team": "a"}}})
    place.call("DELETE", "configmaps/gone")
    publish(exception(names=["excepted"]))
    scan()
    assert [state for *_, state in findings()] == ["excepted", "fixed", "deleted", "fail"]
    stays = Finding.objects.get(closed_at=None)
    assert stays.first_seen < stays.last_seen


def test_it_skips_rules_that_are_not_for_existing_objects_and_only_reads(place, monkeypatch):
    place.add("bad")
    by_user = {
        "conditions": {
            "all": [{"key": "{{ request.userInfo.username || '' }}", "operator": "NotEquals", "value": "x"}]
        }
    }
    publish(
        place.policy("scanned", failureAction="Enforce"),
        place.policy("no-background", spec={"background": False}),
        place.policy("by-user", deny=by_user),
        place.policy("scan-only", spec={"admission": False}),
        chain({"plugin": "AlwaysDeny"}, {"plugin": "NamespaceExists"}),
    )
    methods, call = set(), Api.call
    monkeypatch.setattr(
        Api, "call", lambda api, method, *a, **k: methods.add(method) or call(api, method, *a, **k)
    )
    scan()
    assert (findings(), methods) == ([("bad", "scan-only", "fail"), ("bad", "scanned", "fail")], {"GET"})


def test_a_finding_from_admission_alone_stays_until_its_object_goes(place, log):
    publish(place.policy(spec={"background": False}))
    admit(log, place.add("bad"), ago=timedelta(seconds=1))
    settle(log)
    scan()
    assert findings() == [("bad", "team", "fail")]
    place.call("DELETE", "configmaps/bad")
    scan()
    assert findings() == [("bad", "team", "deleted")]


def test_a_deletion_closes_its_findings_between_scans(place, monkeypatch):
    def check():
        return run(DELETIONS_JOB).result["deleted"]

    rbac, odd = "/apis/rbac.authorization.k8s.io/v1", "a,b=c"
    place.call("POST", "roles", {"metadata": {"name": odd}}, rbac)
    for name in ("gone", "stays"):
        place.add(name)
    publish(place.policy(), place.policy("roles", "Role"))
    assert period(DELETIONS_JOB) is None
    scan()
    place.call("DELETE", "configmaps/gone")
    assert (period(DELETIONS_JOB), check()) == (60, 0)  # it may not have been stored yet
    monkeypatch.setattr(deletions, "SETTLING", timedelta())
    with monkeypatch.context() as patch:
        patch.setenv("GATEHOUSE_KUBECONFIG", str(place.plane.dev_kubeconfig))
        assert check() == 0
    monkeypatch.setattr(deletions, "OBJECTS_AT_ONCE", 1)
    assert sum(check() for _ in range(3)) == 1
    assert findings() == [(odd, "roles", "fail"), ("gone", "team", "deleted"), ("stays", "team", "fail")]
    place.call("DELETE", f"roles/{odd}", api=rbac)
    assert sum(check() for _ in range(3)) == 1


def test_a_kind_that_does_not_answer_holds_up_no_other_deletion(place, monkeypatch):
    def page(api, path, *arguments):
        if path.endswith("/secrets"):
            asked.append(path)
            raise LookupFailed("no answer within the time limit")
        return real(api, path, *arguments)

    for name in "ab":
        place.call("POST", "secrets", {"metadata": {"name": name}})
    place.add("gone")
    publish(place.policy(), place.policy("secrets", "Secret"))
    scan()
    place.call("DELETE", "configmaps/gone")
    asked, real = [], Api.page
    monkeypatch.setattr(Api, "page", page)
    monkeypatch.setattr(deletions, "SETTLING", timedelta())
    assert (run(DELETIONS_JOB).result.get("deleted"), len(asked)) == (1, 1)


def test_a_scan_s_memory_does_not_grow_with_the_objects(place):
    class Measuring(Attempt):
        def progress(self, *arguments):
            super().progress(*arguments)
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])

    held, template = [], {"spec": {"containers": [{"name": "app", "image": "nginx"}]}}
    for number in range(300):
        place.call("POST", "podtemplates", {"metadata": {"name": f"t-{number:03}"}, "template": template})
    publish(place.policy(kind="PodTemplate"))
    gc.freeze()  # or each collection would walk the whole test run's objects
    tracemalloc.start()
    try:
        run_scan(
            Measuring(Job.objects.create(cluster=only_cluster(), name="scan", state="running")), page_size=25
        )
    finally:
        tracemalloc.stop()
        gc.unfreeze()
    assert Finding.objects.count() == 300
    # The first pages fill caches. Keeping only a sighting of each object would take 200,000 bytes.
    assert held[-2] - held[3] < 50_000, held


def test_an_excluded_namespace_is_not_judged(place, monkeypatch):
    place.add("bad")
    publish(place.policy())
    scan()
    monkeypatch.setenv("GATEHOUSE_EXCLUDE_NAMESPACE", place.name)
    assert (place.name in scan()["excluded"], findings()) == (True, [("bad", "team", "unmatched")])


def test_a_kind_that_cannot_be_listed_is_reported_and_keeps_its_findings(place, monkeypatch):
    place.add("bad")
    publish(place.policy())
    scan()
    place.call("DELETE", "configmaps/bad")
    monkeypatch.setenv("GATEHOUSE_KUBECONFIG", str(place.plane.dev_kubeconfig))
    assert "answered 403" in scan()["not_listed"]["configmaps"]
    assert findings() == [("bad", "team", "fail")]


def test_a_removed_crd_closes_its_findings(place):
    group, version = "scans.example.com", "/apis/scans.example.com/v1"
    install_crd(place.plane, group, "Gadget", "gadgetry")
    place.call(
        "POST",
        "gadgetry",
        {"apiVersion": f"{group}/v1", "kind": "Gadget", "metadata": {"name": "g"}},
        version,
    )
    publish(place.policy(kind="Gadget"))
    wait_until(lambda: scan() and findings() == [("g", "team", "fail")], "discovery to have the CRD")
    place.plane.request("DELETE", f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/gadgetry.{group}")
    wait_until(lambda: scan() and findings() == [("g", "team", "deleted")], "the CRD to go")


def test_a_killed_scan_goes_on_from_its_last_page(place, monkeypatch):
    names = [f"map-{number}" for number in range(6)]
    for name in names:
        place.add(name)
    publish(place.policy())
    seen, record = [], lifecycle.record

    def dying(cluster, sightings, **options):
        own = [one.about.name for one in sightings if one.about.namespace == place.name]
        if "map-4" in own and "died" not in seen:
            seen.append("died")
            raise KeyboardInterrupt
        seen.extend(own)
        record(cluster, sightings, **options)

    monkeypatch.setattr(lifecycle, "record", dying)
    job = Job.objects.create(cluster=only_cluster(), name="scan", state="running", requested_by="me")
    with pytest.raises(KeyboardInterrupt):
        run_scan(Attempt(job), page_size=1)
    Job.objects.update(touched_at=timezone.now() - timedelta(minutes=1))
    again = run_here("scans", "scan", cluster=only_cluster(), by="me")
    assert (again.pk, again.state, seen) == (job.pk, "done", [*names[:4], "died", *names[4:]])
    assert findings() == [(name, "team", "fail") for name in names]


def test_a_scan_is_due_on_a_schedule_and_after_a_publish(place, monkeypatch):
    every = partial(period, "scan")
    scan()
    assert every() == 3600
    publish(place.policy())
    assert every() == scanning.AFTER_PUBLISH_SECONDS
    scan()
    assert every() == 3600
    JobSchedule.objects.update(failed=True)
    assert every() == 60
    monkeypatch.delenv("GATEHOUSE_KUBECONFIG")
    assert (every(), "there is no cluster to scan" in run("scan").error) == (None, True)


def test_findings_and_events_hold_no_secret_value(place):
    marker = "s3cr3t-marker"
    place.call("POST", "secrets", {"metadata": {"name": "token"}, "stringData": {"key": marker}})
    place.add("reader")
    own, other = "{{ base64_decode(request.object.data.key) }}", "{{ base64_decode(found.data.key) }}"
    context = [{"name": "found", "apiCall": {"urlPath": f"/api/v1/namespaces/{place.name}/secrets/token"}}]
    publish(
        place.policy("own", "Secret", message=own),
        place.policy("other", message=other, rule={"context": context}),
    )
    scan()
    assert sorted(Finding.objects.values_list("message", flat=True)) == [other, own]
    assert run("events").result == {"events": 2}
    text = str(place.call("GET", "events"))
    assert (own in text, marker in text, base64.b64encode(marker.encode()).decode() in text) == (
        True,
        False,
        False,
    )


def test_a_scan_withholds_only_the_messages_that_read_a_masked_value(place):
    place.call("POST", "configmaps", {"metadata": {"name": "db"}, "data": {"key": "s3cr3t-marker"}})
    value = "{{ request.object.data.key }}"
    publish(
        place.policy("value", message=value),
        place.policy("name", message="{{ request.object.metadata.name }}"),
    )
    scan()
    messages = sorted(Finding.objects.values_list("message", flat=True))
    assert messages == ["metadata.labels: db (this field is required)", value]


def test_events_name_the_object_and_are_not_repeated(place, log):
    bad = place.add("bad")
    publish(
        place.policy(),
        place.policy("strict", "Secret", failureAction="Enforce"),
        place.policy("any", "Event"),
    )
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s", "namespace": place.name}}
    admit(log, secret | {"metadata": {"name": "dry", "namespace": place.name}}, dryRun=True)
    denial = admit(log, secret)
    settle(log)
    scan()
    run("events")
    sent = {event["involvedObject"]["name"]: event for event in place.call("GET", "events")["items"]}
    assert (sorted(sent), sent["bad"]["involvedObject"]["uid"]) == (["bad", "s"], bad["metadata"]["uid"])
    assert sent["s"]["message"] == f"Denied: [strict/check] name a team (decision {denial.id})"
    # Our own Events break the policy "any", at admission and in a scan.
    assert admit(log, sent["bad"] | {"apiVersion": "v1", "kind": "Event"}).results[0].status == "fail"
    admit(log, bad, operation="UPDATE")
    admit(log, secret)
    settle(log)
    scan()
    assert (period("events"), findings()) == (None, [("bad", "team", "fail")])
    Notice.objects.update(sent_at=None)  # as if the worker died before it noted them
    assert (run("events").state, len(place.call("GET", "events")["items"])) == ("done", 2)


def test_events_are_limited_in_rate_and_in_number(place, monkeypatch):
    monkeypatch.setenv("GATEHOUSE_EVENTS_PER_MINUTE", "2")
    monkeypatch.setattr(events, "MAX_WAITING_IN_A_NAMESPACE", 3)
    for number in range(5):
        place.add(f"map-{number}")
    publish(place.policy())
    scan()
    assert [run("events").result["events"] for _ in range(2)] == [2, 0]
    Notice.objects.exclude(sent_at=None).update(sent_at=timezone.now() - timedelta(seconds=61))
    assert (run("events").result["events"], len(place.call("GET", "events")["items"])) == (1, 3)
