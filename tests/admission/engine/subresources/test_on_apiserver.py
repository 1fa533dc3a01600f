"""Writes through subresources, with a real apiserver that evaluates our match conditions."""

import json
from itertools import product

import pytest

from admission.base.limits import Deadline
from admission.cluster.api import Api
from admission.cluster.connection import Connection
from admission.cluster.discovery import Discovery, discover
from admission.engine.decide import decide
from admission.engine.subresources.table import SUBRESOURCES
from admission.kube import kinds
from admission.kube.review import Phase, Review
from admission.offline.file_cluster import FileCluster
from admission.registration.configurations import Registrant, configuration
from admission.registration.options import Options
from admission.releases.requirements import lacking
from admission.values import with_value
from devtools.process import wait_until
from tests.admission.engine.subresources.writes import (
    deployment,
    few_replicas,
    flock_definition,
    goose,
    no_debug,
    policy,
    reading_everything,
    sized_pod,
    small_memory,
    team_label,
)
from tests.support.engine import release_of
from tests.support.loopback import serving

POD, NODE, NAMESPACE = "/api/v1/namespaces/shop/pods/web", "/api/v1/nodes/one", "/api/v1/namespaces/shop"
DEPLOYMENTS, GOOSE = (
    "/apis/apps/v1/namespaces/shop/deployments",
    "/apis/example.com/v1/namespaces/shop/geese/web",
)
HOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
DUCK = GOOSE.replace("geese", "ducks")
PROD = {"selector": {"matchLabels": {"env": "prod"}}}
STRICT = {"allowExistingViolations": False}
NO_TEAM = {"metadata": {"labels": {"team": None}}}
KUBELET = {"Impersonate-User": "system:node:one", "Impersonate-Group": "system:masters"}
CONTROLLER = KUBELET | {"Impersonate-User": "system:kube-controller-manager"}
CHANGE_NO_OBJECT = {"attach", "eviction", "exec", "log", "portforward", "proxy", "token"}


@pytest.fixture(scope="module")
def guarded(guarded_cluster):
    """The objects come first, so that some of them break the rules already."""
    cluster, team, prod = guarded_cluster.cluster, {"team": "a"}, {"env": "prod"}

    def create(*objects):
        listed = {"apiVersion": "v1", "kind": "List", "items": objects}
        cluster.kubectl("create", "-f", "-", input=json.dumps(listed), check=True)

    create(
        flock_definition(),
        flock_definition("Duck", "ducks", scales=False),
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": team}},
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "one", "labels": team}},
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": "shop"}},
        sized_pod(),
        sized_pod("4Gi", name="old", labels={}),
        deployment(labels=prod),
        deployment(9, "old", labels=prod),
        deployment(name="dev"),
    )
    cluster.kubectl("wait", "--for=condition=Established", "crd", "--all", check=True)
    create(goose(), goose() | {"kind": "Duck"})
    guarded_cluster.publish(
        small_memory(**STRICT),
        few_replicas(match=PROD, **STRICT),
        few_replicas("Goose", "size"),
        *(team_label(kind, **STRICT) for kind in ("Pod", "Namespace", "Node")),
        no_debug(),
        policy("Goose", {"=(status)": {"=(mood)": "!angry"}}, "calm-geese"),
        policy("Duck", {"=(status)": {"=(mood)": "!angry"}}, "calm-ducks"),
        policy("Pod", {"=(status)": {"=(reason)": "!Bored"}}, "busy-pods"),
        policy("Deployment", {"spec": {"replicas": "<=4"}}, "modest", failureAction="Audit"),
    )
    return guarded_cluster


def refusal(guarded, *arguments):
    return guarded.cluster.kubectl("--namespace=shop", *arguments).stderr


def resize(guarded, name, memory):
    patch = {"spec": {"containers": [{"name": "app", "resources": {"limits": {"memory": memory}}}]}}
    return refusal(guarded, "patch", "pod", name, "--subresource=resize", "--patch", json.dumps(patch))


def bind(cluster, path, annotations, **options):
    metadata = {"name": "web", "annotations": annotations}
    body = {"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": {"name": "one"}}
    return cluster.request("POST", f"{path}?dryRun=All", body, **options)


def test_the_table_has_every_subresource_that_changes_an_object():
    served = {name for resource in kinds.SERVED for name in resource.subresources}
    assert served - CHANGE_NO_OBJECT == {subresource.name for subresource in SUBRESOURCES}


def test_resize(guarded):
    assert "[small-memory/small-memory] spec.containers[0].resources.limits.memory" in resize(
        guarded, "web", "2Gi"
    )
    assert resize(guarded, "web", "1Gi") == ""
    assert "small-memory" in resize(guarded, "old", "5Gi")
    assert resize(guarded, "old", "3Gi") == ""


def test_scale(guarded):
    assert "] spec.replicas" in refusal(guarded, "scale", "deployment/web", "--replicas=4")
    assert refusal(guarded, "scale", "deployment/web", "--replicas=3") == ""
    assert "] spec.replicas" in refusal(guarded, "scale", "deployment/old", "--replicas=10")
    assert refusal(guarded, "scale", "deployment/old", "--replicas=8") == ""
    assert "] spec.size" in refusal(guarded, "scale", "goose/web", "--replicas=4")
    assert refusal(guarded, "scale", "goose/web", "--replicas=0") == ""


@pytest.mark.parametrize("kind, name", [("pod", "web"), ("namespace", "shop"), ("node", "one")])
def test_a_label_removed_through_status(guarded, kind, name):
    arguments = ("patch", kind, name, "--subresource=status", "--type=merge", "--patch", json.dumps(NO_TEAM))
    assert f"team-of-{kind}" in refusal(guarded, *arguments)


def test_the_other_ways_in(guarded):
    cluster, debug = guarded.cluster, {"example.com/mode": "debug"}
    namespace = with_value(cluster.request("GET", NAMESPACE).body, ("metadata", "labels"), {})
    replies = [
        cluster.request("PUT", f"{NAMESPACE}/finalize", namespace),
        cluster.request("PATCH", f"{POD}/status", {"metadata": {"annotations": debug}}),
        bind(cluster, f"{POD}/binding", debug),
        bind(cluster, f"{NAMESPACE}/bindings", debug),
        cluster.request("PATCH", f"{GOOSE}/status", {"status": {"mood": "angry"}}),
        cluster.request("PATCH", f"{POD}/status", NO_TEAM, headers=KUBELET),
    ]
    assert [(reply.status, "denied the request" in reply.body["message"]) for reply in replies] == [
        (403, True)
    ] * 6


@pytest.mark.parametrize("subresource", ["resize", "ephemeralcontainers"])
def test_the_apiserver_lets_no_label_change_through(guarded, subresource):
    reply = guarded.cluster.request("PATCH", f"{POD}/{subresource}", NO_TEAM)
    assert (reply.status, reply.body["metadata"]["labels"]) == (200, {"team": "a"})


def test_a_status_of_another_type_is_no_error(guarded):
    for status in (["a"], "text", {"mood": "calm"}):
        reply = guarded.cluster.request("PATCH", f"{DUCK}/status", {"status": status})
        assert reply.status == 200 or "denied the request" in reply.body["message"]
    assert reply.status == 200


def test_the_log_and_the_findings_have_the_scaled_object(guarded):
    assert refusal(guarded, "scale", "deployment/dev", "--replicas=5") == ""

    def findings():
        rows = guarded.portal.get("/api/v1/findings/").json()["results"]
        return [row for row in rows if row["name"] == "dev"]

    [finding] = wait_until(findings, "the finding")
    assert (finding["kind"], finding["step"]) == ("Deployment", "modest")
    [row] = [row for row in guarded.decisions() if row["name"] == "dev"]
    assert (row["subresource"], row["allowed"]) == ("scale", True)
    assert finding["decision"].replace("-", "") == row["id"].replace("-", "")


def test_publishing_checks_the_right_to_read_the_object(guarded):
    def denied(*sources):
        lacks = lacking(release_of(*sources), Connection(kubeconfig=guarded.cluster.dev_kubeconfig))
        return {str(permission): lack.blocks for lack in lacks for permission in lack.permissions}

    assert denied(few_replicas()) == {}
    assert denied(few_replicas(match=PROD)) == {"get deployments.apps": True}
    assert denied(no_debug()) == {"get pods": False}
    assert "get customresourcedefinitions.apiextensions.k8s.io" in denied(few_replicas("Goose", "size"))


def patches():
    """(path, merge patch)."""
    for path in (POD, POD.replace("web", "old"), NODE, NAMESPACE, f"{DEPLOYMENTS}/web", DUCK):
        for key in ("team", "other", "example.com/mode"):
            for field, value in product(("labels", "annotations"), ("debug", None)):
                yield f"{path}/status", {"metadata": {field: {key: value}}}
        yield f"{path}/status", {"metadata": {"finalizers": ["example.com/a"]}}
        yield f"{path}/status", {"metadata": {"generateName": "a-"}}
        yield f"{path}/status", {"status": {"reason": "Bored", "mood": "angry"}}
        yield f"{path}/status", {"status": {"message": "a"}}
    for path, replicas in product((f"{DEPLOYMENTS}/web", f"{DEPLOYMENTS}/old", GOOSE), (0, 3, 20)):
        yield f"{path}/scale", {"spec": {"replicas": replicas}}


DIVIDED = {
    "closed within open": [team_label(), no_debug("*", failureAction="Audit"), few_replicas(match=PROD), few_replicas("Goose", "size", failureAction="Audit")],
    "open within closed": [team_label("*"), no_debug(failureAction="Audit"), policy("*/status", {"kind": "?*"}, failureAction="Audit")],
    "tenants and statuses": [reading_everything("*", namespace="shop"), policy("*", {"=(status)": {"=(mood)": "!angry", "=(reason)": "!Bored"}}, "moods")],
}  # fmt: skip


@pytest.mark.parametrize("sources", DIVIDED.values(), ids=list(DIVIDED))
def test_what_the_engine_would_judge_meets_one_hook_that_is_strict_enough(guarded, sources):
    """A third hook without conditions shows what the engine would have been sent."""
    cluster, release, calls = guarded.cluster, release_of(*sources), []
    objects = FileCluster(
        [deployment(labels={"env": "prod"}), deployment(9, "old"), goose(), flock_definition()]
    )

    def allow(call):
        request = json.loads(call.body)["request"]
        if request["dryRun"]:  # the others are the apiserver's and the workers' own
            calls.append((call.path[1:].partition("?")[0], request))
        response = {"uid": request["uid"], "allowed": True}
        reply = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
        call.reply(200, json.dumps(reply).encode())

    def send(path, patch, headers=None):
        calls.clear()
        cluster.request("PATCH", f"{path}?dryRun=All", patch, headers=headers)
        return dict(calls)

    with serving(allow, cluster.folder) as server, Api(Connection(cluster.kubeconfig)) as api:
        registrant = Registrant("divided", Options(url=server.url), (cluster.folder / "tls.crt").read_bytes())
        body = configuration(release, Phase.VALIDATE, discover(api, Deadline()), registrant)
        hooks = [
            with_value(h, ("clientConfig", "url"), f"{server.url}/{h['failurePolicy']}")
            for h in body["webhooks"]
        ]
        everything = [
            {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["*/*"]}
        ]
        witness = hooks[0] | {"name": "all.example.com", "matchConditions": [], "rules": everything}
        hooks.append(with_value(witness, ("clientConfig", "url"), f"{server.url}/all"))
        assert cluster.request("POST", HOOKS, body | {"webhooks": hooks}).status == 201
        try:
            wait_until(lambda: send(f"{POD}/status", NO_TEAM), "the hooks")
            judged = 0
            for (path, patch), headers in product(patches(), (None, KUBELET)):
                met = send(path, patch, headers)
                if request := met.pop("all", None):
                    results = decide(release, Review(request, Phase.VALIDATE), objects).results
                    judged += bool(results)
                    assert bool(results) <= len(met) <= 1, (path, patch)
                    if any(result.mode == "enforce" for result in results):
                        assert list(met) == ["Ignore" if NODE in path else "Fail"], (path, patch)
            assert judged > 10
        finally:
            cluster.request("DELETE", f"{HOOKS}/{body['metadata']['name']}")
            wait_until(lambda: not send(f"{POD}/status", NO_TEAM), "the end of the hooks")


def test_no_policy_makes_the_conditions_unfit_to_register(guarded):
    odd = ['a"b\\', "it's", "new\nline", "\u2028\U0001f600\x7f", "x" * 5000]
    named = sorted({one.kind for one in kinds.SERVED if "status" in one.subresources and one.namespaced})
    many = [
        policy(kind, {"metadata": {field: {f"{kind}-{field}-{n:040}": "a" for n in range(35)} for field in ("labels", "annotations")}}, kind.lower(), namespace="lab")
        for kind in named
    ]  # fmt: skip
    for sources in (
        *([policy("Pod", {"metadata": {"labels": {key: "a"}}, "status": {key: "a"}})] for key in odd),
        [*many, team_label()],
    ):
        registrant = Registrant("odd", Options(url="https://127.0.0.1:1"), b"")
        body = configuration(release_of(*sources), Phase.VALIDATE, Discovery(kinds.SERVED), registrant)
        assert guarded.cluster.request("POST", f"{HOOKS}?dryRun=All", body).status == 201
    [condition] = [one["expression"] for one in body["webhooks"][0]["matchConditions"]]
    assert '["team"]' in condition and "/(lab)$" in condition


def test_everyday_writes_do_not_need_the_webhook(guarded):
    """With the webhook away, whatever is sent to the closed hook fails."""
    cluster, old = guarded.cluster, POD.replace("web", "old")
    [registered] = cluster.request("GET", HOOKS).body["items"]
    guarded.stop()  # which unregisters
    cluster.request("POST", HOOKS, registered | {"metadata": {"name": "left-behind"}})
    try:
        wait_until(
            lambda: cluster.request("PATCH", f"{POD}/status?dryRun=All", NO_TEAM).status == 500, "the hooks"
        )
        replies = {
            "a pod's status": cluster.request("PATCH", f"{old}/status", {"status": {"phase": "Running"}}),
            "a field that a rule names": cluster.request("PATCH", f"{old}/status", {"status": {"reason": "Bored"}}, headers=KUBELET),
            "a network plugin's annotation": cluster.request("PATCH", f"{POD}/status", {"metadata": {"annotations": {"cni/ip": "a"}}}),
            "another label": cluster.request("PATCH", f"{POD}/status", {"metadata": {"labels": {"b": "c"}}}),
            "a node's labels": cluster.request("PATCH", f"{NODE}/status", {"metadata": {"labels": {"team": "b"}}}),
            "a controller's write": cluster.request("PATCH", f"{NAMESPACE}/status", {"metadata": {"labels": {"team": "b"}}}, headers=CONTROLLER),
            "a deployment's status": cluster.request("PATCH", f"{DEPLOYMENTS}/old/status", {"status": {"replicas": 9}}),
            "a custom status": cluster.request("PATCH", f"{GOOSE}/status", {"status": {"size": 1}}),
            "a binding": bind(cluster, f"{POD}/binding", {"scheduler/round": "1"}),
            "a scale that changes nothing": cluster.request("PATCH", f"{DEPLOYMENTS}/old/scale", {"spec": {}}),
        }  # fmt: skip
        assert {name: reply.body for name, reply in replies.items() if reply.status >= 300} == {}
        assert cluster.request("PATCH", f"{DEPLOYMENTS}/web/scale", {"spec": {"replicas": 9}}).status == 500
    finally:
        cluster.request("DELETE", f"{HOOKS}/left-behind")
        guarded.start()
