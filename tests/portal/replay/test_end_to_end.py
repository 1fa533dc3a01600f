"""`gatehouse replay` and its jobs, on the traffic of a real kube-apiserver."""

import json

import pytest

from admission.documents.yaml import dump_value
from devtools.process import wait_until
from tests.admission.replay.policies import adds, checks, frozen, kyverno, replica, requires, secret
from tests.admission.replay.recording import counts
from tests.support.engine import pod

NO_LATEST = checks("no-latest", {"spec": {"containers": [{"image": "!*:latest"}]}})
CURRENT = [adds(), requires(), NO_LATEST, adds("seen", kinds=["ConfigMap"])]
DRAFT = [
    adds(match={"namespaces": ["shop"]}),  # the other namespace loses the mutator that it relied on
    checks("no-latest", {"spec": {"containers": [{"image": "!redis:*"}]}}),
    adds("tier", "web"),
    requires("tier"),
    requires("owner", kinds=["ConfigMap", "Ingress"]),
]
TEAM = {"team": "a", "tier": "db"}


def image(name, reference):
    return pod(name, labels=TEAM, spec={"containers": [{"name": "app", "image": reference}]})


REQUESTS = {  # name: (object, its fate under the draft)
    "steady": (pod("steady", labels=TEAM), None),
    "defaulted": (pod("defaulted"), "patch_changed"),
    "relied": (pod("relied", "bank"), "newly_denied"),
    "web-": (replica(namespace="bank"), "newly_denied"),
    "latest": (image("latest", "nginx:latest"), "newly_allowed"),
    "redis": (image("redis", "redis:8"), "newly_denied"),
    "always": (image("always", "redis:latest"), None),
    "settings": (
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings", "namespace": "shop"}},
        "newly_denied",
    ),
}


def create(server, obj):
    """The labels that it was stored with, or None if it was denied. The name stays free."""
    path = f"/api/v1/namespaces/{obj['metadata']['namespace']}/{obj['kind'].lower()}s"
    reply = server.cluster.request("POST", path, obj)
    if reply.status != 201:
        assert "denied the request" in reply.body["message"]
        return None
    server.cluster.request("DELETE", f"{path}/{reply.body['metadata']['name']}")
    return reply.body["metadata"]["labels"]


def replay(server, policies, *flags):
    return server.run("replay", "-", *flags, input="---\n".join(map(dump_value, policies)), check=False)


def replayed(server, policies, *flags):
    done = replay(server, policies, "--output=json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def server(guarded_cluster):
    cluster = guarded_cluster.cluster
    for name in ("shop", "bank", "ops"):
        cluster.kubectl("create", "namespace", name, check=True)
    cluster.kubectl("create", "configmap", "flags", "-n=ops", "--from-literal=frozen=yes", check=True)
    cluster.request("POST", "/api/v1/namespaces/shop/secrets", secret())
    guarded_cluster.publish(*CURRENT)
    return guarded_cluster


@pytest.fixture(scope="module")
def before(server):
    """Each request's answer under the current release."""
    answers = {name: create(server, obj) for name, (obj, _) in REQUESTS.items()}
    wait_until(
        lambda: server.decisions("--name=settings") and len(server.decisions("--operation=CREATE")) == 15,
        "the log",
    )
    return answers


def test_lookups_are_live_only_on_request(server, before, monkeypatch):
    assert replayed(server, [frozen()])["unknown"] == replayed(server, [frozen()], "--live")["unknown"] == 5
    monkeypatch.setitem(server.env, "GATEHOUSE_LOG_SHOW", "ConfigMap/ops/flags:/data/*")
    result = replayed(server, [frozen()], "--live")
    assert (result["unknown"], result["newly_denied"]) == (0, 5)


def test_existing_objects_and_their_secrets(server, before):
    patch = '[{"op": "add", "path": "/data/{{ base64_decode(request.object.data.password) }}", "value": ""}]'
    copying = kyverno("copy", ["Secret"], mutate={"patchesJson6902": patch})
    done = replay(server, [copying], "--existing", "--namespace=shop")
    assert done.stdout.splitlines()[-1] == (
        "1 existing object: 0 newly denied, 0 newly allowed, 1 unknown, 0 patch changed, 0 newly flagged."
    )
    assert "hunter2" not in done.stdout + done.stderr
    done = replay(server, [requires(kinds=["Secret"])], "--existing", "--namespace=shop", "--fail-on-change")
    assert (done.returncode, "1 existing object: 1 newly denied" in done.stdout) == (1, True)


START = """
from portal.clusters.models import only_cluster
from portal.replay.jobs import start_replay
from portal.store.publishing import unpublished
print(start_replay(only_cluster(), [change.after for change in unpublished()], existing=True).pk)
"""


def test_the_foretold_verdicts_come_true(server, before):
    assert counts(replayed(server, CURRENT, "--fail-on-change", "--fail-on-unknown")) == {
        "total": len(REQUESTS)
    }
    result = replayed(server, DRAFT, "--since=1h")
    foretold = {
        "web-" if example["name"].startswith("web-") else example["name"]: effect
        for effect, examples in result["examples"].items()
        for example in examples
    }
    assert foretold == {name: fate for name, (_, fate) in REQUESTS.items() if fate}
    assert counts(result) == {"total": 8, "newly_denied": 4, "newly_allowed": 1, "patch_changed": 1}
    assert "Ingress" in [entry["kind"] for entry in result["not_seen"]]

    server.run("import", "-", input="---\n".join(map(dump_value, DRAFT)))
    number = server.run("manage", "shell", "-v0", "-c", START).stdout.strip()
    page = f"/admin/replay/replay/{number}/change/"
    wait_until(lambda: "Refresh" not in server.portal.get(page).headers, "the workers' replay")
    text = server.portal.get(page).text.partition('id="replay-result"')[2]
    assert "8 recorded requests: 4 newly denied, 1 newly allowed, 0 unknown, 1 patch changed" in text
    assert "ConfigMap ops/flags" in text

    server.publish(*DRAFT)
    after = {name: create(server, obj) for name, (obj, _) in REQUESTS.items()}
    happened = {
        name: "newly_denied" if new is None else "newly_allowed" if before[name] is None else "patch_changed"
        for name, new in after.items()
        if new != before[name]
    }
    assert happened == foretold


def test_with_no_server_running(server, before):
    server.process.stop()
    done = replay(server, [requires("owner", kinds=["Ingress"])], "--fail-on-unknown")
    assert (done.returncode, "Not seen, so not known to be safe:" in done.stdout) == (1, True)
    done = replay(server, [requires()], "--since=soon")
    assert (done.returncode, "Give an age such as 2h" in done.stderr) == (2, True)
