"""Guarantee 19. The apiserver calls a Service that leads to loopback, as it would through a sidecar."""

import re

import httpx
import pytest

from devtools.process import free_port, wait_until
from tests.support.engine import chain, pod
from tests.support.reviews import captured

CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
PODS = "/api/v1/namespaces/default/pods"
TOKEN = re.compile(r"token-[0-9a-f]{32}")
POLICY = f"""
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {{name: nosy}}
spec:
  validationFailureAction: Enforce
  background: false
  rules:
    - name: tell
      match: {{any: [{{resources: {{kinds: [Pod], names: [nosy]}}}}]}}
      context:
        - name: hooks
          apiCall: {{urlPath: {CONFIGURATIONS}, jmesPath: "items[].webhooks[].clientConfig.service.path"}}
      validate: {{message: "the paths are {{{{ hooks }}}}", deny: {{}}}}
"""


@pytest.fixture(scope="module")
def server(new_control_plane, new_gatehouse):
    cluster, port = new_control_plane(), free_port()
    cluster.request("POST", "/api/v1/namespaces", {"metadata": {"name": "guard"}})
    service = {"metadata": {"name": "hook"}, "spec": {"type": "ExternalName", "externalName": "127.0.0.1"}}
    cluster.request("POST", "/api/v1/namespaces/guard/services", service)
    flags = f"--webhook-service=guard/hook:{port}", "--workers=1", "--log-level=debug"
    server = new_gatehouse(*flags, cluster=cluster, port=port)
    server.publish(POLICY, chain({"plugin": "NamespaceAutoProvision"}))
    return server


def registered_path(server):
    [found] = server.cluster.request("GET", CONFIGURATIONS).body["items"]
    return found["webhooks"][0]["clientConfig"]["service"]["path"]


def stored(server, name):
    return wait_until(lambda: server.decisions(f"--name={name}"), f"the decision on {name}")


def test_a_stranger_gets_no_verdict_and_leaves_no_decision_and_no_write(server):
    review = captured(namespace="forged")
    review["request"]["name"] = "nosy"
    review["request"]["object"]["metadata"] |= {"name": "nosy", "namespace": "forged"}
    guess = "token-" + "0" * 32
    paths = ("mutate", "validate", f"validate/{guess}", "check-policy", "default-policy", "verify")
    replies = [server.webhook.post(f"/{path}", json=review) for path in paths]
    assert {(reply.status_code, "paths are" in reply.text) for reply in replies} == {(403, False)}
    assert server.cluster.request("GET", "/api/v1/namespaces/forged").status == 404
    assert server.cluster.request("POST", PODS, pod("real", "default")).status == 201
    stored(server, "real")
    assert server.decisions("--namespace=forged") == []
    assert server.metric("gatehouse_refused_callers_total") == len(paths)


def test_the_token_is_hidden_from_policies_the_log_and_the_metrics(server):
    path = registered_path(server)
    assert TOKEN.search(path)
    denial = server.cluster.request("POST", PODS, pod("nosy", "default")).body["message"]
    assert "/validate/token-hidden" in denial
    # As a controller's Event or status quotes a failed call.
    server.cluster.request("POST", PODS, pod("quoting", "default", annotations={"error": f"Post {path}"}))
    row, *_ = stored(server, "quoting")
    page = server.portal.get(f"/admin/log/decision/{row['id']}/").raise_for_status().text
    assert "token-hidden" in page
    pages = [server.portal.get(p).text for p in ("/metrics", "/admin/", "/admin/registration/registration/")]
    assert not TOKEN.search("".join((denial, page, *pages, server.process.output())))


HOLDERS = {  # name: (the pod's namespace, its spec, its phase; the reply's status)
    "a tenant's pod": ("default", {}, "Running", 403),
    "a tunnel's pod": ("kube-system", {}, "Running", 200),
    "a node": ("default", {"hostNetwork": True}, "Running", 200),
    "a pod that has ended": ("default", {}, "Succeeded", 200),
}


@pytest.mark.parametrize("number, name", list(enumerate(HOLDERS, 2)), ids=list(HOLDERS))
def test_the_token_is_no_use_from_a_tenants_pod(server, number, name):
    namespace, spec, phase, status = HOLDERS[name]
    address, pods = f"127.0.0.{number}", f"/api/v1/namespaces/{namespace}/pods"
    server.cluster.request("POST", pods, pod(f"at-{number}", namespace, spec))
    change = {"status": {"phase": phase, "podIP": address, "podIPs": [{"ip": address}]}}
    assert server.cluster.request("PATCH", f"{pods}/at-{number}/status", change).status == 200
    wait_until(lambda: address in str(server.cluster.request("GET", f"{pods}?resourceVersion=0").body), "it")
    transport = httpx.HTTPTransport(verify=server.trust(), local_address=address)
    with httpx.Client(base_url=server.url, transport=transport, timeout=60) as client:
        assert client.post(registered_path(server), json=captured()).status_code == status


STARTING = {  # name: (the network's reason, the namespaces of pods with no address yet, the caller, the reply)
    "a tenant's": ("FlannelIsUp", ["default"], 9, 403),
    "the node's own address": ("FlannelIsUp", ["default"], 1, 200),
    "it may be a tunnel's": ("RouteCreated", ["default", "kube-system"], 9, 200),
    "no pod is starting": ("FlannelIsUp", [], 9, 200),
    "a network that gives machines such addresses": ("CiliumIsUp", ["default"], 9, 200),
}


@pytest.mark.parametrize("number, name", list(enumerate(STARTING, 1)), ids=list(STARTING))
def test_a_pod_that_shows_no_address_is_known_by_its_nodes_range(server, number, name):
    reason, namespaces, caller, status = STARTING[name]
    node, condition = f"node-{number}", {"type": "NetworkUnavailable", "status": "False", "reason": reason}
    body = {"spec": {"podCIDR": f"127.0.{number}.0/24"}, "status": {"conditions": [condition]}}
    assert server.cluster.request("POST", "/api/v1/nodes", body | {"metadata": {"name": node}}).status == 201
    for namespace in namespaces:
        pods = f"/api/v1/namespaces/{namespace}/pods"
        assert server.cluster.request("POST", pods, pod(node, namespace, {"nodeName": node})).status == 201
    on_it = f"/api/v1/pods?resourceVersion=0&fieldSelector=spec.nodeName={node}"
    wait_until(lambda: len(server.cluster.request("GET", on_it).body["items"]) == len(namespaces), "them")
    transport = httpx.HTTPTransport(verify=server.trust(), local_address=f"127.0.{number}.{caller}")
    with httpx.Client(base_url=server.url, transport=transport, timeout=60) as client:
        assert client.post(registered_path(server), json=captured()).status_code == status


def test_a_token_that_a_failed_call_showed_stops_working(server):
    server.stop()
    error = server.cluster.request("POST", PODS, pod("early", "default")).body["message"]
    [shown] = TOKEN.findall(error)
    server.start()

    def is_refused():
        reply = server.cluster.request("POST", f"{PODS}?dryRun=All", pod("meanwhile", "default"))
        assert reply.status == 201, reply.body
        return server.webhook.post(f"/validate/{shown}", json=captured()).status_code == 403

    wait_until(is_refused, "the token to be replaced", timeout=180)
    assert server.webhook.post(registered_path(server), json=captured()).status_code == 200
