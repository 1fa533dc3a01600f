"""Trying drafts, and the stored tests."""

import json

import pytest

from admission.base.limits import Deadline
from admission.cluster.connection import Connection
from admission.cluster.queries import ApiCall, Get, Write
from admission.documents.yaml import dump_value
from admission.kube.manifest_review import manifest_review
from admission.replay.live import LiveLookups
from portal.clusters.models import only_cluster
from portal.config import config
from portal.people.access import local_access
from portal.people.models import ChangeRecord
from portal.playground import cases
from portal.playground.models import StoredTest
from portal.playground.stored_tests import keep_test, run_test
from portal.playground.trying import try_case
from portal.replay.models import Replay
from portal.store.drafts import draft_contents
from portal.store.models import Entry
from portal.store.releases import live_number
from tests.portal.ui.rig import (
    PLAYGROUND,
    PUBLISH,
    draft,
    fields_of,
    labeller,
    live,
    playground_fields,
    review,
    rule_policy,
    text_of,
)
from tests.support.engine import Answers, chain, pod
from tests.support.policies import label_policy

SECRET = "aHVudGVyMg=="


def run(client, *manifests, **fields):
    manifest = "---\n".join(map(dump_value, manifests))
    return client.post(PLAYGROUND, playground_fields(client) | {"manifest": manifest} | fields)


def outline(response):
    return [(row.result["step"], row.result["status"]) for row in response.context["trace"].rows]


def telling(resource, namespace="shop"):
    """A policy that tries to show what it looks up."""
    call = {"urlPath": f"/api/v1/namespaces/{namespace}/{resource}/db", "jmesPath": "data.password"}
    deny = {"conditions": {"all": [{"key": "{{ found }}", "operator": "NotEquals", "value": ""}]}}
    validate = {"failureAction": "Enforce", "message": "it is {{ found }}", "deny": deny}
    return rule_policy("tell", context=[{"name": "found", "apiCall": call}], validate=validate)


class Reachable(Answers):
    def answer(self, query, deadline):
        self.asked.append(query)
        return {"kind": "ConfigMap", "data": {"password": SECRET}}

    def close(self):
        pass


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setattr(cases, "open_cluster", lambda connection: reachable)
    return (reachable := Reachable())


def test_each_step_shows_in_order_with_its_reason_and_diff(author):
    live(labeller("label", team="shop"), chain({"policy": "label"}, {"plugin": "DenyIngresses"}))
    draft(label_policy(label="owner"))
    page = run(author, pod())
    assert "<strong>require-team / check</strong> denies it." in text_of(page)
    shown = list(dict.fromkeys(outline(page)))
    assert [row for row in shown if row[1] != "unmatched"] == [("label", "pass"), ("require-team", "fail")]
    told = (
        "Denied",
        "+    team: shop",
        "does not cover the kind Pod; it wants",
        "the label owner is required",
    )
    assert [text for text in told if text not in text_of(page)] == []
    assert "Allowed, with changes" in text_of(run(author, pod(), draft=[]))


BAD_INPUT = {
    "empty": ("", "no Kubernetes object"),
    "a list": ("- a", "no Kubernetes object"),
    "no kind": ("metadata: {name: a}", "line 1"),
    "odd metadata": ("apiVersion: v1\nkind: Pod\nmetadata: 3", "no Kubernetes object"),
    "bad YAML": ("a: [", "not valid YAML"),
}


@pytest.mark.parametrize("text, told", BAD_INPUT.values(), ids=list(BAD_INPUT))
def test_bad_input_is_explained_and_kept(author, text, told):
    page = author.post(PLAYGROUND, {"manifest": text})
    assert (told in text_of(page), fields_of(page)["manifest"]) == (True, [text.replace("\n", "\r\n")])


def test_further_documents_stand_in_for_the_cluster(author):
    [entry] = draft(telling("configmaps"))
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "db", "namespace": "shop"}}
    pasted = settings | {"data": {"password": "plain"}}
    assert "it is plain" in text_of(run(author, pod(), pasted, keep=entry.pk))
    assert run_test(StoredTest.objects.get(), draft_contents(), config.masks).message == "it is plain"


def test_a_recorded_decision_opens_only_in_ones_own_namespaces(login, log):
    live(label_policy())
    own, other = (log.add(pod(namespace=namespace)).id for namespace in ("shop", "bank"))
    log.flush()
    tenant = login("tenant", "author", "shop")
    assert ("require-team", "fail") in outline(tenant.get(PLAYGROUND, {"decision": f"no (decision {own})"}))
    assert "no request is recorded" in text_of(tenant.get(PLAYGROUND, {"decision": other}))


def test_a_limited_user_reads_neither_the_cluster_nor_other_namespaces(login, cluster):
    live(label_policy("vault-rule", kind="Policy", namespace="bank"))
    [hidden] = draft(label_policy("vault-draft", kind="Policy", namespace="bank"))
    draft(telling("configmaps", "bank") | {"kind": "Policy", "metadata": {"name": "t", "namespace": "shop"}})
    tenant = login("tenant", "author", "shop")
    assert "may not read outside it" in text_of(run(tenant, pod()))
    assert "vault" not in text_of(run(tenant, pod(), draft=hidden.pk))
    assert "may not try objects outside" in text_of(run(tenant, pod(namespace="bank")))
    assert "may not read the cluster" in text_of(run(tenant, pod(), live="on"))
    assert cluster.asked == []


def test_a_limited_user_replays_no_draft_on_the_clusters_objects(login):
    draft(label_policy(kind="Policy", namespace="shop"))
    tenant = login("tenant", "author", "shop")
    page = tenant.post(PUBLISH, fields_of(review(tenant)) | {"action": "replay", "existing": "on"})
    assert "may not read the cluster" in text_of(page)
    assert not Replay.objects.filter(existing=True).exists()


def test_live_lookups_read_no_secret(author, cluster, monkeypatch):
    draft(telling("secrets"))
    page = text_of(run(author, pod(), live="on"))
    assert (SECRET in page, "None is read here" in page, cluster.asked) == (False, True, [])
    draft(telling("configmaps"))
    page = text_of(run(author, pod(), live="on"))
    assert (SECRET in page, "A lookup gave redacted values" in page) == (False, True)
    monkeypatch.setenv("GATEHOUSE_LOG_SHOW", "ConfigMap:/data/*")
    assert f"it is {SECRET}" in text_of(run(author, pod(), live="on"))


def test_live_lookups_pass_on_no_write():
    behind = Reachable()
    cluster = cases.CaseCluster(cases.Case({}), LiveLookups(behind, config.masks))
    with pytest.raises(cases.LookupFailed):
        cluster.answer(Write("v1", "namespaces", "", "new", "{}"), Deadline())
    cluster.answer(read := Get("v1", "configmaps", "shop", "db"), Deadline())
    assert behind.asked == [read]


def test_a_pasted_secret_is_not_stored(author):
    copy = {"patchStrategicMerge": {"metadata": {"annotations": {"a": "{{ request.object.data.key }}"}}}}
    [entry] = draft(rule_policy("copy", ["Secret"], mutate=copy))
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "data": {"key": SECRET}}
    page = run(author, secret, keep=entry.pk)
    stored = [*StoredTest.objects.values_list(), *ChangeRecord.objects.values_list()]
    assert StoredTest.objects.count() == 1
    assert SECRET not in f"{stored} {page.context['trace'].rows} {page.context['trace'].diff}"


def test_a_kept_test_has_the_object_and_the_facts_that_its_policy_met(db, cluster):
    entries = draft(labeller("label", team="shop"), label_policy(), telling("configmaps"))
    drafts, by = [entry.draft for entry in entries], local_access()
    trace = try_case(
        only_cluster(), cases.pasted_case(dump_value(pod())), drafts, by, Connection(), masks=config.masks
    )
    tests = [keep_test(trace, entry, by=by, connection=Connection()) for entry in entries]
    cluster.asked.clear()
    assert [test.verdict for test in tests] == ["pass", "pass", "fail"]
    assert ([run_test(test, draft_contents(), config.masks).passed for test in tests], cluster.asked) == (
        [True] * 3,
        [],
    )


def test_a_test_that_was_kept_in_clear_shows_no_value_of_the_cluster(author):
    [entry] = draft(label_policy())
    run(author, pod(), keep=entry.pk)
    env = [{"name": "DB_PASSWORD", "value": SECRET}]
    recorded = pod(spec={"containers": [{"name": "app", "image": "app", "env": env}]})
    found = {"kind": "ConfigMap", "metadata": {"uid": "1"}, "data": {"password": SECRET}}
    StoredTest.objects.update(
        request_json=json.dumps(manifest_review(recorded, uid="sent").request),
        facts_json=json.dumps({ApiCall("/api/v1/namespaces/shop/configmaps/db").key: {"value": found}}),
    )
    test = StoredTest.objects.get()
    assert run_test(test, draft_contents(), config.masks).passed
    draft(telling("configmaps") | {"metadata": {"name": entry.name}})
    assert run_test(test, draft_contents(), config.masks).message == "it is [redacted]"
    for url in (f"/admin/playground/storedtest/{test.pk}/change/", "/api/v1/tests/"):
        page = author.get(url).text
        assert ("DB_PASSWORD" in page, SECRET in page) == (True, False)


BREAKS = {
    "the verdict": (label_policy(), label_policy().replace("[Pod]", "[Service]"), "expected fail, got skip"),
    "the patch": (labeller("label", a="1"), labeller("label", a="2"), "expected the patch"),
}


@pytest.mark.parametrize("first, second, told", BREAKS.values(), ids=list(BREAKS))
def test_a_failing_test_blocks_publishing_until_it_is_accepted(author, first, second, told):
    [entry] = draft(first)
    run(author, pod(), keep=entry.pk)
    run(author, pod(), keep=entry.pk)
    draft(second)
    assert told in text_of(author.post(PUBLISH, fields_of(review(author))))
    assert live_number(only_cluster()) == 0
    author.post(f"/admin/playground/storedtest/{StoredTest.objects.get().pk}/change/", {"action": "accept"})
    author.post(PUBLISH, fields_of(review(author)))
    assert live_number(only_cluster()) == 1


def test_a_limited_user_cannot_put_a_test_on_the_clusters_policy(login):
    [entry] = draft(label_policy())
    assert "may not change this test" in text_of(run(login("tenant", "author", "shop"), pod(), keep=entry.pk))
    assert not StoredTest.objects.exists()


def test_only_ones_own_drafts_are_ticked_at_first(log, author):
    draft(label_policy("theirs"))
    author.post("/admin/store/policy/add/", {"text": label_policy("mine")})
    mine = Entry.objects.get(name="mine")
    for path in (PLAYGROUND, f"/admin/store/policy/{mine.pk}/change/"):
        page = author.get(path)
        assert [change.entry for change, ticked in page.context["drafts"] if ticked] == [mine]
    decision = log.add(pod())
    log.flush()
    assert {step for step, _ in outline(author.get(PLAYGROUND, {"decision": decision.id}))} == {"mine"}
