"""The same webhooks, called by kube-apiserver and by a running Gatehouse. Labels say which calls which."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from devtools.process import wait_until
from tests.admission.plugins.beside_apiserver.pair import comparable
from tests.admission.plugins.outside_webhooks.hook_server import denying
from tests.admission.plugins.outside_webhooks.replies import ROWS, YES
from tests.support.engine import chain, pod
from tests.support.reviews import captured

PODS = "/api/v1/namespaces/default/pods"
VALIDATING, MUTATING = "ValidatingAdmissionWebhook", "MutatingAdmissionWebhook"
POLICIES = ("Fail", "Ignore")
THREADS = 2

released = threading.Event()


def selecting(**labels):
    return {"objectSelector": {"matchLabels": labels}}


def by_row(request):
    behaviour = ROWS[request["object"]["metadata"]["annotations"]["row"]][1]
    return behaviour(request) if callable(behaviour) else behaviour


def configuration(plugin, webhooks, side):
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": plugin.replace("AdmissionWebhook", "WebhookConfiguration"),
        "metadata": {"name": "compared"},
        "webhooks": [
            one | selecting(side=side, plugin=plugin, policy=one["failurePolicy"]) for one in webhooks
        ],
    }


def create(cluster, name, row="", **labels):
    return cluster.request("POST", PODS, pod(name, "default", labels=labels, annotations={"row": row}))


@pytest.fixture(scope="module")
def own(hooks):
    """Webhooks that only Gatehouse calls."""
    behaviours = {"slow": lambda _: released.wait(60) and YES, "signed": denying(message="no"), "plain": YES}
    return {
        name: hooks.hook(
            behaviour, name, sideEffects="NoneOnDryRun", timeoutSeconds=30, **selecting(call=name)
        )
        for name, behaviour in behaviours.items()
    }


@pytest.fixture(scope="module")
def server(hooks, own, new_control_plane, new_gatehouse):
    cluster = new_control_plane("--disable-admission-plugins=ServiceAccount")
    env = {"GATEHOUSE_ALLOW_HOST": "127.0.0.1", "GATEHOUSE_ALLOW_SECRET": "default/client"}
    server = new_gatehouse("--workers=1", f"--threads={THREADS}", cluster=cluster, env=env)
    secret = {"metadata": {"name": "client"}, "stringData": {"token": "open-sesame"}}
    assert cluster.request("POST", "/api/v1/namespaces/default/secrets", secret).status == 201
    steps = []
    for plugin in (MUTATING, VALIDATING):
        webhooks = [hooks.hook(by_row, f"{p.lower()}.example.com", failurePolicy=p) for p in POLICIES]
        theirs = configuration(plugin, webhooks, "theirs")
        path = f"/apis/{theirs['apiVersion']}/{theirs['kind'].lower()}s"
        assert cluster.request("POST", path, theirs).status == 201
        steps.append({"plugin": plugin, "config": configuration(plugin, webhooks, "ours")})
    back = {"url": f"{server.url}/validate", "caBundle": (server.data / "tls" / "ca.crt").read_text()}
    webhooks = [*own.values(), hooks.hook(YES, "loop", clientConfig=back, **selecting(call="loop"))]
    config = {"webhooks": webhooks, "credentials": {hooks.place: "default/client"}}
    server.chain = chain(*steps, {"plugin": VALIDATING, "name": "own", "config": config})
    done = server.run("import", "--publish", "-", input=json.dumps(server.chain))
    server.said = done.stdout + done.stderr
    server.wait_live()
    return server


@pytest.mark.parametrize("number, row", list(enumerate(ROWS)), ids=list(ROWS))
def test_same_status_and_object(server, number, row):
    plugin, _, codes, _ = ROWS[row]
    for policy, code in zip(POLICIES, codes, strict=True):
        theirs, ours = (
            create(
                server.cluster,
                f"{side}-{policy.lower()}-{number}",
                row,
                side=side,
                plugin=plugin,
                policy=policy,
            )
            for side in ("theirs", "ours")
        )
        assert (theirs.status, ours.status) == (code, code), (theirs.body, ours.body)
        if code == 201:
            assert json.dumps(comparable(ours.body)) == json.dumps(comparable(theirs.body)).replace(
                "theirs", "ours"
            )
        else:
            assert f"[{plugin}/" in ours.body["message"]
            assert ours.body.get("reason") == theirs.body.get("reason")


def test_import_flags_what_is_registered_twice_and_what_points_back(server):
    assert server.said.count("is also registered with the apiserver") == 4
    assert server.said.count("points back at Gatehouse") == server.said.count("webhook loop points back") == 1


def test_a_loop_ends_after_one_turn(server):
    reply = create(server.cluster, "loop", call="loop")
    assert (reply.status, reply.body["message"].count("points back at Gatehouse")) == (500, 1)


def test_a_real_request_is_recorded_and_replayed_with_no_call(server, hooks, own):
    assert create(server.cluster, "signed", call="signed").status == 400
    [(headers, review, _)] = hooks.calls(own["signed"])
    assert (headers["Authorization"], review["request"]["dryRun"]) == ("Bearer open-sesame", False)
    wait_until(lambda: any(not row["allowed"] for row in server.decisions("--name=signed")), "the decision")
    *steps, last = server.chain["spec"]["steps"]
    (file := server.folder / "renamed.json").write_text(json.dumps(chain(*steps, last | {"name": "renamed"})))
    calls = len(hooks.server.calls)
    counts = json.loads(server.run("replay", file, "-o", "json", check=False).stdout)
    assert counts["total"] > 0
    assert [counts[key] for key in ("newly_denied", "newly_allowed", "unknown")] == [0, 0, 0], counts
    assert len(hooks.server.calls) == calls


def test_slow_hooks_do_not_hold_up_other_requests(server, hooks, own):
    def review(name):
        body = captured("pod-create")
        body["request"]["object"]["metadata"]["labels"] = {"call": name}
        return server.webhook.post("/validate?timeout=30s", json=body).json()["response"]["allowed"]

    count = 5 * THREADS
    assert review("plain")
    with ThreadPoolExecutor(count) as pool:
        waiting = [pool.submit(review, "slow") for _ in range(count)]
        try:
            wait_until(lambda: len(hooks.calls(own["slow"])) == count, "all the calls to wait")
            assert [review("none"), review("plain"), any(one.done() for one in waiting)] == [
                True,
                True,
                False,
            ]
        finally:
            released.set()
    assert [one.result() for one in waiting] == [True] * count
