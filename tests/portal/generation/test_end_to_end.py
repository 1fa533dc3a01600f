"""`gatehouse serve` in front of a real kube-apiserver."""

import base64
import os
import signal

import pytest

from devtools.process import wait_until
from tests.portal.generation.policies import DENY_ALL, classic, clone, manifest, rule
from tests.portal.generation.rig import path
from tests.support.processes import children

pytestmark = pytest.mark.servers

PLANTED = "correct-horse-battery"
ENCODED = base64.b64encode(PLANTED.encode()).decode()
SOURCE = path("Secret", "pull", "kube-system")


def tenancy(*types):
    deny = DENY_ALL | {"synchronize": True, "data": {"spec": {"podSelector": {}, "policyTypes": types}}}
    tenants = {"selector": {"matchLabels": {"tenant": "yes"}}}
    copy = clone("kube-system", synchronize=True)
    return classic(
        rule("deny", resources=tenants, generate=deny), rule("pull", resources=tenants, generate=copy)
    )


@pytest.fixture(scope="module")
def served(new_gatehouse, new_control_plane):
    # With the reconcile out of the way, only the log and the queue can bring a namespace its objects.
    flags = ("--sync-seconds=1", "--reconcile-seconds=86400", "--workers=1")
    served = new_gatehouse(*flags, cluster=new_control_plane(), env={"GATEHOUSE_LOG_SKIP": "namespaces"})
    source = manifest("Secret", "pull", data={"token": ENCODED})
    assert served.cluster.request("POST", path("Secret", None, "kube-system"), source).status == 201
    served.publish(tenancy("Ingress"))
    return served


def new_tenant(cluster, name):
    reply = cluster.request("POST", path("Namespace"), manifest("Namespace", name, labels={"tenant": "yes"}))
    assert reply.status == 201, reply.body


def test_a_new_namespace_gets_its_objects_and_they_follow_changes(served):
    cluster = served.cluster
    secret, policy = path("Secret", "pull", "shop"), path("NetworkPolicy", "deny", "shop")

    def becomes(target, field, value):
        wait_until(lambda: cluster.request("GET", target).body.get(field) == value, f"{target} to be {value}")

    new_tenant(cluster, "shop")
    becomes(secret, "data", {"token": ENCODED})
    becomes(policy, "spec", deny := {"podSelector": {}, "policyTypes": ["Ingress"]})
    cluster.request("PATCH", SOURCE, {"data": {"more": "Mg=="}})
    assert cluster.request("PATCH", policy, {"spec": {"ingress": [{}]}}).status == 200
    becomes(secret, "data", {"token": ENCODED, "more": "Mg=="})
    becomes(policy, "spec", deny)
    assert cluster.request("DELETE", secret).status == 200
    served.publish(tenancy("Ingress", "Egress"))
    becomes(secret, "data", {"token": ENCODED, "more": "Mg=="})
    becomes(policy, "spec", deny | {"policyTypes": ["Ingress", "Egress"]})
    cluster.request("DELETE", path("Namespace", "shop"))
    becomes(secret, "code", 404)
    becomes(policy, "code", 404)


def test_killing_the_workers_midway_loses_none_of_200_namespaces(served):
    cluster, names = served.cluster, {f"team-{number}" for number in range(200)}

    def having(kind):
        return names & {
            item["metadata"]["namespace"] for item in cluster.request("GET", path(kind)).body["items"]
        }

    workers = [pid for pid, name in children(served.process.pid).items() if "quick" in name]
    assert len(workers) == 2
    for number, name in enumerate(sorted(names)):
        new_tenant(cluster, name)
        if number == 150:
            wait_until(lambda: having("Secret"), "the first copies")
            for pid in workers:
                os.kill(pid, signal.SIGKILL)
            assert len(having("Secret")) < len(names)
    wait_until(lambda: having("Secret") == having("NetworkPolicy") == names, "every object", timeout=180)
    assert "Secret" not in served.portal.get("/admin/generation/work/").raise_for_status().text
    for file in filter(os.path.isfile, [served.folder / "serve.log", *served.data.rglob("*")]):
        assert not any(text.encode() in file.read_bytes() for text in (PLANTED, ENCODED)), file
