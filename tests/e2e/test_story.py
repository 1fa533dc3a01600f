"""kubectl, a real kube-apiserver, `gatehouse serve` and its admin pages, together."""

import html
import json
import re

import pytest

from devtools.process import wait_until
from tests.support.shared import ROOT, shared

HOOKS = "/apis/admissionregistration.k8s.io/v1/{}webhookconfigurations"


@pytest.fixture
def server(guarded_cluster):
    yield guarded_cluster
    guarded_cluster.roll_back()


def run_pod(server, name, *flags):
    return server.cluster.kubectl("run", name, "--image=nginx:1.27", "-o=json", *flags)


def edit_and_publish(portal, old, new):
    [path] = set(re.findall(r"/admin/store/policy/\d+/change/", portal.get("/admin/store/policy/").text))
    text = html.unescape(
        re.search(r'(?s)<textarea[^>]*name="text"[^>]*>\n?(.*?)</textarea>', portal.get(path).text)[1]
    )
    portal.submit(path, text=text.replace(old, new), base=1)
    publish = "/admin/store/release/publish/"
    drafts = re.findall(r'name="revision" value="(\d+)"', portal.get(publish).text)
    assert "Published release 2" in portal.submit(publish, revision=drafts).text


def test_refusing_patching_warning_editing_rolling_back_and_storing(server):
    server.cluster.kubectl("create", "namespace", "strict", check=True)
    strict_in_one_namespace = "mode: warn\n      namespaceModes: {strict: enforce}"
    chain = (ROOT / "examples/chain.yaml").read_text().replace("mode: warn", strict_in_one_namespace)
    server.publish(chain, ROOT / "examples/require-team-label.yaml")

    refused = run_pod(server, "refused", "--privileged", "--labels=team=shop")
    assert refused.returncode == 1
    assert "spec.containers[0].securityContext.privileged" in refused.stderr

    patched = run_pod(server, "patched", "--labels=team=shop")
    annotations = json.loads(patched.stdout)["metadata"]["annotations"]
    assert (annotations, patched.stderr) == ({"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}, "")

    warned = run_pod(server, "warned")
    assert warned.returncode == 0
    assert re.fullmatch(r"Warning: \[require-team-label/team\] .*add a `team` label.*\n", warned.stderr)

    def admits(name):
        return run_pod(server, name, "--namespace=strict", "--labels=team=shop").returncode == 0

    assert admits("before")
    edit_and_publish(server.portal, 'team: "?*"', "team: payments")
    server.wait_live()
    assert not admits("edited")
    server.roll_back(1)
    assert admits("rolled-back")

    names = ("refused", "patched", "warned", "before", "edited", "rolled-back")
    rows = wait_until(lambda: len(found := server.decisions()) >= 2 * len(names) and found, "the decisions")
    by_call = {(row["name"], row["phase"]): row for row in rows}
    assert {key: (row["allowed"], row["release"]) for key, row in by_call.items() if key[0] in names} == {
        (name, phase): (phase == "mutate" or name not in ("refused", "edited"), release)
        for name, release in zip(names, (1, 1, 1, 1, 2, 3), strict=True)
        for phase in ("mutate", "validate")
    }
    decision = by_call["refused", "validate"]["id"]
    assert decision in refused.stderr
    assert (
        "privileged" in server.portal.get(f"/admin/log/decision/{decision}/change/").raise_for_status().text
    )


def manifest(kind, name, api_version="v1", labels=None, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "labels": labels}, **fields}


def pod(name, image="nginx:1.27", labels=None, **spec):
    return manifest(
        "Pod", name, labels=labels, spec={"containers": [{"name": "app", "image": image}], **spec}
    )


def ingress(name, host):
    return manifest("Ingress", name, "networking.k8s.io/v1", spec={"rules": [{"host": host}]})


LIBRARY = (
    "psa/deny-privileged-profile",  # excludes a ClusterRole
    "other/exclude-namespaces-dynamically",  # reads a ConfigMap
    "other/restrict-ingress-host",  # calls the API
    "best-practices/disallow-latest-tag",
    "best-practices/add-safe-to-evict",
)


def test_policies_from_kyvernos_library(server):
    cluster = server.cluster
    for command in (
        "create namespace free",
        "create namespace held",
        'create configmap namespace-filters --from-literal=exclude=["free"]',
        "create clusterrole maker --verb=create --resource=namespaces",
        "create clusterrolebinding maker --clusterrole=maker --group=developers",
    ):
        cluster.kubectl(*command.split(), check=True)
    library = shared("conformance", "kyverno", "library")
    server.publish(*(library / name / f"{name.partition('/')[2]}.yaml" for name in LIBRARY), mode="enforce")

    def refusers(path, body, user="admin"):
        reply = cluster.request("POST", f"{path}?dryRun=All", body, user=user)
        assert reply.status == 201 or "denied the request" in reply.body["message"], reply.body
        return set() if reply.status == 201 else set(re.findall(r"\[([\w-]+)/", reply.body["message"]))

    namespace = manifest("Namespace", "open", labels={"pod-security.kubernetes.io/enforce": "privileged"})
    assert refusers("/api/v1/namespaces", namespace, "dev") == {"deny-privileged-profile"}
    cluster.kubectl("create", "clusterrolebinding", "boss", "--clusterrole=cluster-admin", "--user=dev")
    wait_until(lambda: not refusers("/api/v1/namespaces", namespace, "dev"), "the new role to count")

    free, held = (f"/api/v1/namespaces/{name}/pods" for name in ("free", "held"))
    assert refusers(free, pod("a")) == refusers(held, pod("a", labels={"foo": "x"})) == set()
    assert refusers(held, pod("a", "nginx:latest")) == {"exclude-namespaces-example", "disallow-latest-tag"}
    cluster.request(
        "PATCH", "/api/v1/namespaces/default/configmaps/namespace-filters", {"data": {"exclude": '["held"]'}}
    )
    wait_until(
        lambda: refusers(free, pod("a")) and not refusers(held, pod("a")), "the new ConfigMap to count"
    )

    ingresses = "/apis/networking.k8s.io/v1/namespaces/free/ingresses"
    assert cluster.request("POST", ingresses, ingress("first", "shop.example")).status == 201
    assert refusers(ingresses, ingress("second", "other.example")) == set()
    assert refusers(ingresses, ingress("second", "shop.example")) == {"unique-ingress-host"}

    made = cluster.request("POST", held, pod("cache", volumes=[{"name": "tmp", "emptyDir": {}}])).body
    assert made["metadata"]["annotations"] == {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}


def test_a_clean_stop_unregisters_and_a_start_registers_again(guarded_cluster):
    server = guarded_cluster
    server.publish(ROOT / "examples")
    server.stop()
    assert [
        server.cluster.request("GET", HOOKS.format(k)).body["items"] for k in ("mutating", "validating")
    ] == [[], []]
    assert run_pod(server, "unguarded", "--privileged").returncode == 0
    server.start()
    assert "denied the request" in run_pod(server, "guarded", "--privileged").stderr
