"""An exception from a denial covers that workload and what it makes, across rollouts, and nothing else."""

import re
from datetime import date, timedelta

import httpx
import pytest

from devtools.process import wait_until
from tests.support.policies import label_policy

PODS = "/api/v1/namespaces/default/pods"
APPS = "/apis/apps/v1/namespaces/default"
SPEC = {"containers": [{"name": "app", "image": "app:1"}]}

REFUSING_MUTATOR = """
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: needs-a-zone
  annotations: {pod-policies.kyverno.io/autogen-controllers: none}
spec:
  rules:
    - name: zone
      match: {resources: {kinds: [Pod], selector: {matchLabels: {team: zoned}}}}
      mutate: {patchStrategicMerge: {spec: {nodeSelector: {zone: "{{request.object.metadata.labels.zone}}"}}}}
"""


@pytest.fixture(scope="module")
def server(new_control_plane, new_gatehouse):
    server = new_gatehouse(cluster=new_control_plane(controllers=True))
    server.publish(label_policy(), REFUSING_MUTATOR)
    return server


@pytest.fixture(scope="module")
def grant(server):
    server.run("manage", "user", "asker", "author")
    tokens = [server.run("manage", "token", name).stdout.strip() for name in ("asker", "admin")]
    asker, approver = ({"Authorization": f"Bearer {token}"} for token in tokens)

    def run(denial):
        wish = {
            "decision": denial,
            "reason": "a vendor's",
            "owner": "us",
            "ends": str(date.today() + timedelta(9)),
        }
        asked = wait_until(
            lambda: (reply := api.post("", json=wish, headers=asker)).is_success and reply, "the denial"
        )
        api.post(f"{asked.json()['id']}/grant/", json={}, headers=approver).raise_for_status()
        server.wait_live()
        return asked.json()["workload"]

    with httpx.Client(
        base_url=f"{server.portal_url}/api/v1/exception-requests/", trust_env=False, timeout=60
    ) as api:
        yield run


def controller(kind, name, **labels):
    labels |= {"app": name}
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": labels}, "spec": SPEC},
    }
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def pods_of(server, app):
    return server.cluster.request("GET", f"{PODS}?labelSelector=app={app}").body["items"]


def denial_in_events(server, name):
    def find():
        events = server.cluster.request(
            "GET", "/api/v1/namespaces/default/events?fieldSelector=reason=FailedCreate"
        )
        texts = (
            one["message"]
            for one in events.body["items"]
            if re.fullmatch(name, one["involvedObject"]["name"])
        )
        return next((text for text in texts if "(decision " in text), None)

    return wait_until(find, f"a denial for {name}")


def create_pod(server, **metadata):
    return server.cluster.request("POST", f"{PODS}?dryRun=All", {"metadata": metadata, "spec": SPEC}).status


def roll_out(server, name):
    server.cluster.kubectl("set", "image", f"deployment/{name}", "app=app:2", check=True)
    wait_until(
        lambda: any(pod["spec"]["containers"][0]["image"] == "app:2" for pod in pods_of(server, name)),
        "a new pod",
    )


def test_a_deployment_its_pods_and_its_next_rollout(server, grant):
    def create(name):
        return server.cluster.request("POST", f"{APPS}/deployments", controller("Deployment", name))

    assert grant(create("web").body["message"]) == {"apiGroup": "apps", "kind": "Deployment", "name": "web"}
    assert [create(name).status for name in ("web", "web-backup")] == [201, 403]
    [pod] = wait_until(lambda: pods_of(server, "web"), "its pod")
    roll_out(server, "web")
    forged = {key: pod["metadata"][key] for key in ("generateName", "labels", "ownerReferences")}
    assert [create_pod(server, name="web"), create_pod(server, **forged)] == [403, 403]


def test_a_controllers_pod_that_was_denied_before_it_had_a_name(server, grant):
    for name in ("report", "report-daily"):
        server.cluster.request("POST", f"{APPS}/deployments", controller("Deployment", name, team="zoned"))
    workload = grant(denial_in_events(server, "report-[^-]+"))
    assert workload == {"apiGroup": "apps", "kind": "Deployment", "name": "report"}
    roll_out(server, "report")
    assert create_pod(server, generateName="other-", labels={"team": "zoned"}) == 500
    server.cluster.kubectl("set", "image", "deployment/report-daily", "app=app:2", check=True)
    newest = wait_until(
        lambda: server.cluster.request("GET", f"{APPS}/replicasets?labelSelector=app=report-daily").body[
            "items"
        ][1:],
        "its rollout",
    )
    assert denial_in_events(server, newest[0]["metadata"]["name"])
    assert pods_of(server, "report-daily") == []


def test_a_stateful_sets_pod(server, grant):
    server.cluster.request("POST", f"{APPS}/statefulsets", controller("StatefulSet", "db", team="zoned"))
    assert grant(denial_in_events(server, "db")) == {"apiGroup": "apps", "kind": "StatefulSet", "name": "db"}
    server.cluster.kubectl("annotate", "statefulset/db", "try=again", check=True)
    assert wait_until(lambda: pods_of(server, "db"), "its pod")[0]["metadata"]["name"] == "db-0"
    assert create_pod(server, name="db-backup-tool", labels={"team": "zoned"}) == 500
