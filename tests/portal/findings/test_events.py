"""Where Events go, how they are counted, and what a throttled apiserver does to them."""

import json
import secrets
from datetime import timedelta

import pytest
from django.db.models import F

from admission.cluster.api import Api, ApiError
from admission.cluster.connection import Connection
from devtools.process import wait_until
from portal.clusters.models import only_cluster
from portal.findings import events
from portal.findings.models import Notice
from portal.findings.object_results import Reference, Verdict
from tests.portal.findings.rig import admit, policy, publish, run, settle

CONTAINERS = {"containers": [{"name": "a", "image": "a"}]}
OWNER = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "u-1", "controller": True}


@pytest.fixture(scope="module")
def plane(new_control_plane, tmp_path_factory):
    """With controllers. Each user may write five Events at once, and then one a second."""
    limits = {"apiVersion": "eventratelimit.admission.k8s.io/v1alpha1", "kind": "Configuration"}
    limits["limits"] = [{"type": "User", "qps": 1, "burst": 5}]
    config = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration"}
    config["plugins"] = [{"name": "EventRateLimit", "configuration": limits}]
    (file := tmp_path_factory.mktemp("admission") / "config.json").write_text(json.dumps(config))
    flags = "--enable-admission-plugins=EventRateLimit", f"--admission-control-config-file={file}"
    return new_control_plane(*flags, controllers=True)


@pytest.fixture
def space(control_plane, log, monkeypatch):
    monkeypatch.setenv("GATEHOUSE_KUBECONFIG", str(control_plane.kubeconfig))
    name = f"events-{secrets.token_hex(4)}"
    control_plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
    return name


def pod(space, **metadata):
    suffix = secrets.token_hex(3)
    metadata = {"generateName": "web-", "name": f"web-{suffix}", "uid": suffix, "namespace": space} | metadata
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": CONTAINERS}


def ours(plane, space):
    found = plane.request("GET", f"/api/v1/namespaces/{space}/events?fieldSelector=source=gatehouse")
    return found.body["items"]


def sent(plane, space, log):
    """Each Event's kind, name, uid and count, once a minute has passed and the queue is empty."""
    settle(log)
    Notice.objects.update(sent_at=F("sent_at") - timedelta(seconds=61))
    while events.due(only_cluster(), 60):
        assert run("events").error == ""
    objects = [(event["involvedObject"], event["count"]) for event in ours(plane, space)]
    return sorted((one["kind"], one["name"], one.get("uid"), count) for one, count in objects)


def test_a_controller_that_retries_gets_one_event(plane, new_gatehouse):
    only_pods = policy(failureAction="Enforce")
    only_pods["metadata"]["annotations"]["pod-policies.kyverno.io/autogen-controllers"] = "none"
    new_gatehouse(cluster=plane).publish(only_pods)
    labels = {"app": "web"}
    spec = {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": CONTAINERS},
    }
    path = "/apis/apps/v1/namespaces/default/replicasets"
    owner = plane.request("POST", path, {"metadata": {"name": "web"}, "spec": spec}).body["metadata"]
    (event,) = wait_until(lambda: ours(plane, "default"), "the Event")
    assert event["involvedObject"] == {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        **{key: owner[key] for key in ("namespace", "name", "uid")},
    }
    assert "Denied: Pod web-" in plane.kubectl("describe", "replicaset", "web").stdout


TRIES = {  # name: (metadata, the Event's kind, name and uid)
    "a controller's": ({"ownerReferences": [OWNER | {"controller": False, "name": "x"}, OWNER]}, ("ReplicaSet", "web", "u-1")),
    "a generated name": ({}, ("Pod", "web-", None)),
    "a fixed name": ({"name": "db"}, ("Pod", "db", None)),
    "an owner outside the namespace": ({"ownerReferences": [OWNER | {"apiVersion": "v1", "kind": "Node"}]}, ("Pod", "web-", None)),
    "a malformed owner": ({"ownerReferences": [OWNER | {"name": 1}, "x"]}, ("Pod", "web-", None)),
}  # fmt: skip


@pytest.mark.parametrize("action", ["Enforce", "Audit"], ids=["denied", "refused by another"])
@pytest.mark.parametrize("metadata, expected", TRIES.values(), ids=list(TRIES))
def test_tries_to_create_are_counted_on_one_event(control_plane, space, log, action, metadata, expected):
    publish(policy(failureAction=action))
    for _ in range(3):
        admit(log, pod(space, **metadata))
    assert sent(control_plane, space, log) == [(*expected, 3)]
    last = admit(log, pod(space, **metadata))
    assert sent(control_plane, space, log) == [(*expected, 4)]
    assert last.id in ours(control_plane, space)[0]["message"]


def test_a_pod_that_exists_keeps_its_events(control_plane, space, log):
    publish(policy())
    body = pod(space, ownerReferences=[OWNER], name="web-a")
    made = control_plane.request("POST", f"/api/v1/namespaces/{space}/pods", body).body
    admit(log, made)
    about = "Pod", "web-a", made["metadata"]["uid"]
    assert sent(control_plane, space, log) == [(*about, 1)]
    admit(log, made, operation="UPDATE")
    settle(log)
    assert events.due(only_cluster(), 60) == []  # within the minute
    control_plane.request("DELETE", f"/api/v1/namespaces/{space}/events")  # as when it expires
    assert sent(control_plane, space, log) == [(*about, 2)]


def announce(namespace, *names):
    about = (Reference("", "v1", "pods", "Pod", namespace, name, "") for name in names)
    events.announce(only_cluster(), (events.News(one, "rule", Verdict("fail"), None) for one in about))


def test_a_throttled_event_is_not_lost(plane, db, monkeypatch):
    monkeypatch.setenv("GATEHOUSE_KUBECONFIG", str(plane.kubeconfig))
    announce("kube-public", *map(str, range(20)))
    assert "429" in run("events").error
    waiting = Notice.objects.filter(sent_at=None).count()
    assert len(ours(plane, "kube-public")) + waiting == 20


@pytest.mark.parametrize("status, pause", [(429, 30), (429, None), (500, None), (401, None)])
def test_an_event_that_is_turned_away_waits_and_holds_up_no_other_namespace(
    control_plane, space, status, pause
):
    class TurningAway(Api):
        def call(self, *_args, **_options):
            raise ApiError(status, None, pause)

    announce(space, "a", "b")
    announce("default", "c")
    with TurningAway(Connection(control_plane.kubeconfig)) as api, pytest.raises(ApiError):
        events.send(api, events.due(only_cluster(), 60))
    assert [notice.namespace for notice in events.due(only_cluster(), 60)] == ["default"]
    Notice.objects.filter(namespace="default").delete()
    Notice.objects.update(postponed_until=F("postponed_until") - timedelta(seconds=pause or 10))
    assert (run("events").error, len(ours(control_plane, space))) == ("", 2)
