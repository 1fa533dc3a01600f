"""`data.inventory`: what is in it, and how little of it a decision keeps."""

import pytest

from admission.base.errors import LookupFailed
from admission.cluster.queries import Discover
from admission.cluster.recorded import RecordedCluster
from admission.policies.gatekeeper import inventory
from admission.rule import Status
from admission.spool.recording import record_of
from admission.spool.redaction import Redactor
from tests.admission.policies.gatekeeper.rig import (
    UNIQUE_HOST,
    Lists,
    config,
    constraint,
    ingress,
    manifest,
    messages,
    send,
    sync_set,
    template,
)
from tests.support.engine import pod, release_of

INGRESSES = ("networking.k8s.io/v1", "Ingress")
MANY = [ingress(f"site-{n}", f"{n}.example", f"team-{n % 20}") for n in range(200)]


def recorded(release, decision):
    return record_of(decision, Redactor().redact(decision, release))


def kept(record):
    lists = (fact["value"] for key, fact in record["facts"].items() if key.startswith('["Survey"'))
    return [obj["metadata"]["name"] for objects in lists for obj in objects]


@pytest.mark.parametrize(
    "syncing", [sync_set(INGRESSES, ("v1", "Pod")), config(sync=[INGRESSES])], ids=["set", "config"]
)
def test_a_duplicate_is_found_and_only_it_is_recorded(syncing):
    release, cluster = release_of(template(UNIQUE_HOST), constraint(), syncing), Lists(ingresses=MANY)
    decision = send(release, ingress("new", "27.example"), cluster)
    record = recorded(release, decision)
    assert (messages(decision), kept(record)) == (["team-7/site-27 has the host 27.example"], ["site-27"])
    assert messages(
        send(release, ingress("new", "27.example"), RecordedCluster(record["facts"]))
    ) == messages(decision)
    assert kept(recorded(release, send(release, ingress("new", "free.example"), cluster))) == []
    assert {(read.kind, read.cached) for read in release.reads() if read.verb == "list"} == {
        ("Ingress", True)
    }


def test_only_the_fields_that_are_read_are_recorded():
    other = manifest("networking.k8s.io/v1", "Ingress", "old", metadata={"uid": "1", "labels": {"a": "b"}})
    other |= {"spec": {"rules": [{"host": "a.example", "http": {}}, {"http": {}}], "tls": []}, "status": {}}
    release = release_of(template(UNIQUE_HOST), constraint(), sync_set(INGRESSES))
    record = recorded(release, send(release, ingress("new", "a.example"), Lists(ingresses=[other])))
    cut = manifest("networking.k8s.io/v1", "Ingress", "old", spec={"rules": [{"host": "a.example"}, {}]})
    assert {"value": [cut]} in record["facts"].values()


READINGS = {  # name: (an expression on `other`, whether it meets the password)
    "a field": ("other.spec.containers[0].image", False),
    "a count": ("count(other.spec.containers)", False),
    "the keys": ("object.keys(other.spec)", False),
    "a presence": ("[1 | other.spec.containers[_].env]", False),
    "a default": ('object.get(other, ["metadata", "labels"], 0)', False),
    "a computed key": ("other.metadata.labels[input.review.name]", False),
    "a value without its name": ("other.spec.containers[_].env[_].value", True),
    "all": ("other", True),
}


@pytest.mark.parametrize("expression, is_masked", READINGS.values(), ids=list(READINGS))
def test_what_is_recorded_repeats_the_result_unless_it_is_masked(expression, is_masked):
    rules = f'violation[{{"msg": json.marshal({expression})}}] {{ other := data.inventory.namespace[_].v1.Pod[_] }}'
    container = {"name": "a", "image": "b", "env": [{"name": "DB_PASSWORD", "value": "hunter2"}]}
    other = manifest(
        "v1", "Pod", metadata={"labels": {"new": "c"}}, spec={"containers": [container, {}], "os": {}}
    )
    release = release_of(template(rules), constraint(), sync_set(("v1", "Pod")))
    decision = send(release, pod("new"), Lists(pods=[other]))
    record = recorded(release, decision)
    assert (decision.results[0].status, "hunter2" in str(record)) == (Status.FAIL, False)
    wanted = ["this fact was not recorded with the decision"] if is_masked else messages(decision)
    assert messages(send(release, pod("new"), RecordedCluster(record["facts"]))) == wanted


def test_an_unchanged_list_is_gone_through_twice_and_then_no_more(monkeypatch):
    looks, children = [], inventory._Level.children
    monkeypatch.setattr(inventory._Level, "children", lambda level: looks.append(n) or children(level))
    release = release_of(template(UNIQUE_HOST), constraint(), sync_set(INGRESSES))
    cluster = Lists(ingresses=list(MANY))
    for n in range(5):
        decision = send(release, ingress("new", f"{n}.example"), cluster)
        assert messages(decision) == [f"team-{n}/site-{n} has the host {n}.example"]
        assert kept(recorded(release, decision)) == [f"site-{n}"]
    assert set(looks) == {0, 1}


def test_a_record_does_not_answer_for_other_parameters():
    def released(**spec):
        return release_of(template(UNIQUE_HOST), constraint(**spec), sync_set(INGRESSES))

    release = released()
    record = recorded(release, send(release, ingress("new", "a.example"), Lists(ingresses=MANY)))
    again = send(released(parameters={"a": 1}), ingress("new", "a.example"), RecordedCluster(record["facts"]))
    assert messages(again) == ["this fact was not recorded with the decision"]


def test_a_changed_list_is_seen():
    release, cluster = (
        release_of(template(UNIQUE_HOST), constraint(), sync_set(INGRESSES)),
        Lists(ingresses=MANY),
    )
    assert all(send(release, ingress("new", "a.example"), cluster).allowed for _ in range(3))
    cluster.lists["ingresses"] = [*MANY, ingress("other", "a.example")]
    assert not send(release, ingress("new", "a.example"), cluster).allowed


def test_a_level_that_is_only_tested_is_there_in_a_replay():
    rules = 'violation[{"msg": "none"}] { not data.inventory.namespace[input.review.namespace]["networking.k8s.io/v1"] }'
    release = release_of(template(rules), constraint(), sync_set(INGRESSES))
    record = recorded(release, send(release, pod(namespace="team-3"), Lists(ingresses=MANY)))
    assert 0 < len(kept(record)) <= len(MANY) / 20
    assert send(release, pod(namespace="team-3"), RecordedCluster(record["facts"])).allowed
    assert not send(release, pod(), Lists(ingresses=MANY)).allowed


def test_namespaces_that_config_does_not_sync_are_absent():
    excluding = config({"excludedNamespaces": ["team-7"], "processes": ["sync"]}, sync=[INGRESSES])
    release = release_of(template(UNIQUE_HOST), constraint(), excluding)
    assert send(release, ingress("new", "27.example"), Lists(ingresses=MANY)).allowed


def test_a_kind_that_is_not_served_is_empty_and_a_failed_list_is_an_error():
    release = release_of(template(UNIQUE_HOST), constraint(), sync_set(("old.example/v1", "Ingress")))
    cluster = Lists()
    cluster.answers[Discover("old.example/v1", "Ingress")] = None
    assert send(release, ingress("new", "a.example"), cluster).allowed
    cluster.answers[Discover("old.example/v1", "Ingress")] = LookupFailed("the apiserver is away")
    assert send(release, ingress("new", "a.example"), cluster).results[0].status is Status.ERROR


def test_reading_what_nothing_syncs_is_warned_of():
    (warning,) = release_of(template(UNIQUE_HOST), constraint(), sync_set(("v1", "Pod"))).warnings
    assert "name those kinds in a SyncSet" in str(warning)


@pytest.mark.parametrize("kind", ["Secret", "ConfigMap"])
def test_a_masked_value_from_the_inventory_stays_out_of_the_record(kind):
    rules = f'violation[{{"msg": upper(data.inventory.namespace[_].v1.{kind}[_].data.password)}}] {{ true }}'
    release = release_of(template(rules), constraint(), sync_set(("v1", kind)))
    cluster = Lists(**{f"{kind.lower()}s": [manifest("v1", kind, data={"password": "hunter2"})]})
    decision = send(release, pod(), cluster)
    assert messages(decision) == ["HUNTER2"]
    assert "hunter2" not in str(recorded(release, decision)).lower()
