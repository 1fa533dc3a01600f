"""Which requests a real apiserver sends to which hook, compared with what the engine would run.

The webhook fails every call. So a closed hook shows as a refusal, and an open one as a call without one.
"""

import json
import secrets
from dataclasses import replace

import pytest

from admission.documents.document import Document
from admission.engine.release import Release
from admission.kube.review import Phase, Route
from admission.registration.configurations import Registrant
from admission.registration.names import COMPONENT
from admission.registration.options import Options
from admission.registration.probe import is_called
from admission.registration.reconcile import reconcile
from admission.releases.exclusions import compile_exclusions, from_config_map
from admission.rule import FailurePolicy, Mode
from admission.targets import EVERYTHING, Target
from devtools.process import wait_until
from tests.support.crds import install_crd
from tests.support.engine import pod
from tests.support.loopback import serving
from tests.support.steps import step

SPACES = ("shop", "dev-a", "dev-b", "bank")
POD, MAP = Target(kind="Pod"), Target(kind="ConfigMap")
NAME = "kubernetes.io/metadata.name"
EVENT = {"eventTime": "2030-01-01T00:00:00.000000Z", "reportingController": "a.example/b", "reportingInstance": "c", "action": "d", "reason": "e", "type": "Normal"}  # fmt: skip
BODIES = {  # (apiVersion, resource, kind): fields
    ("v1", "pods", "Pod"): {"spec": pod()["spec"]},
    ("v1", "configmaps", "ConfigMap"): {},
    ("farm.example/v1", "geese", "Goose"): {},
}


@pytest.fixture(scope="module")
def webhook(own_plane):
    for name in SPACES:
        own_plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
    own_plane.request("POST", "/api/v1/namespaces/shop/pods", pod("running"))
    install_crd(own_plane, "farm.example", "Goose", "geese")
    with serving(lambda call: call.reply(500), own_plane.folder) as server:
        yield server


@pytest.fixture
def meets(plane, webhook):
    def send(path, body, method="POST"):
        seen = len(webhook.calls)
        reply = plane.request(method, f"{path}?dryRun=All", body)
        # The apiserver's own writes, which a wildcard also gets, are no dry runs.
        calls = sum(json.loads(call[3])["request"]["dryRun"] for call in webhook.calls[seen:])
        refused = "failed calling webhook" in str(reply.body)
        assert refused or reply.status < 300, reply.body
        return {(0, False): None, (1, False): "open", (1, True): "closed"}[calls, refused]

    return send


@pytest.fixture
def register(plane, api, webhook, meets):
    def run(*steps, exemptions=(), **fields):
        options = Options(url=f"{webhook.url}/{secrets.token_hex(4)}", recorded_kinds=("Secret",), **fields)
        release = Release(1, steps, exemptions)
        reconcile(api, release, Registrant("abc", options, (plane.folder / "tls.crt").read_bytes()))

        def is_in_force():
            seen = len(webhook.calls)
            plane.request(
                "POST", "/api/v1/namespaces/default/secrets?dryRun=All", {"metadata": {"name": "a"}}
            )
            return any(
                f"{webhook.url}{c[1]}".startswith(f"{options.url}/validate") for c in webhook.calls[seen:]
            )

        wait_until(is_in_force, "the registration")
        return release

    return run


def needed(release, route):
    plan = release.plan(Phase.VALIDATE, route)
    strict = [p for p in plan if (p.mode or p.rule.mode) is Mode.ENFORCE]
    closed = any(p.step.failure_policy is FailurePolicy.FAIL for p in strict)
    return "closed" if closed else "open" if plan else None


RELEASES = {
    "by kind": [step(POD), step(POD, MAP, Target(kind="Goose"), mode="audit")],
    "a closed kind under an open wildcard": [step(POD), step(EVERYTHING, mode="audit")],
    "an open kind under a closed wildcard": [step(Target()), step(POD, mode="warn")],
    "tenants": [step(Target(), namespace="shop"), step(POD, namespace="bank", mode="audit"), step(MAP, namespace="bank")],
    "named namespaces": [step(Target(kind="Pod", namespaces=("dev-?", "it's (odd)\\"))), step(Target(namespaces=("b*k", "dev-a")), mode="audit")],
    "modes by namespace": [step(POD, namespaceModes={"dev-*": "audit", "dev-b": "enforce", "bank": "off"}), step(Target(), mode="off", namespaceModes={"*": "warn", "d*": "enforce", "dev-a": "off"})],
    "by scope": [step(Target(scope="Cluster")), step(Target("", scope="Namespaced"), failurePolicy="Ignore")],
    "overlapping resources": [step(Target("", subresource="*", resource="pods"), Target("", resource="pods", subresource="status"), Target(subresource="status"), Target("")), step(EVERYTHING, mode="audit")],
}  # fmt: skip


@pytest.mark.parametrize("steps", RELEASES.values(), ids=list(RELEASES))
def test_a_request_meets_the_one_hook_that_the_engine_needs(register, meets, steps):
    release = register(*steps)
    found = {}
    for (api_version, resource, kind), fields in BODIES.items():
        group, _, version = api_version.rpartition("/")
        for space in SPACES:
            body = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}, **fields}
            path = f"/{'apis' if group else 'api'}/{api_version}/namespaces/{space}/{resource}"
            found[Route("CREATE", group, version, resource, "", kind, True, space)] = meets(path, body)
    running = "/api/v1/namespaces/shop/pods/running"
    found[Route("UPDATE", "", "v1", "pods", "status", "Pod", True, "shop")] = meets(
        f"{running}/status", {"status": {}}, "PATCH"
    )
    found[Route("CREATE", "", "v1", "namespaces", "", "Namespace", False, "dev-c")] = meets(
        "/api/v1/namespaces", {"metadata": {"name": "dev-c"}}
    )
    found[Route("CREATE", "", "v1", "nodes", "", "Node", False, "")] = meets(
        "/api/v1/nodes", {"metadata": {"name": "a"}}
    )
    assert found == {route: needed(release, route) for route in found}


def test_a_chain_for_named_namespaces(register, meets):
    expressions = [{"key": NAME, "operator": "In", "values": ["shop", "bank"]}, {"key": NAME, "operator": "NotIn", "values": ["bank"]}]  # fmt: skip
    register(step(MAP, scope={"namespaceSelector": {"matchExpressions": expressions}}))
    met = [meets(f"/api/v1/namespaces/{space}/configmaps", {"metadata": {"name": "a"}}) for space in SPACES]
    assert met == ["closed", None, None, None]


def test_a_closed_version_that_is_not_served_hides_nothing_from_an_open_step(register, meets):
    register(step(Target("", "v2", "configmaps")), step(MAP, mode="audit"))
    assert meets("/api/v1/namespaces/shop/configmaps", {"metadata": {"name": "a"}}) == "closed"


def test_an_event_meets_one_hook_through_either_group(register, meets):
    register(step(Target("", resource="events")), step(EVERYTHING, mode="audit"))
    event = {"metadata": {"name": "a"}, "regarding": {"namespace": "shop"}, **EVENT}
    assert meets("/apis/events.k8s.io/v1/namespaces/shop/events", event) == "closed"


def test_a_dead_webhook_for_everything_cannot_lock_the_cluster(register, meets):
    register(step(EVERYTHING), own_namespace="shop", backing_hosts=("pg.bank.svc",))
    named = {"metadata": {"name": "a"}}
    access = {"spec": {"resourceAttributes": {"verb": "get", "resource": "pods"}}}
    outside = {
        "/api/v1/namespaces/kube-system/configmaps": named,
        "/api/v1/namespaces/shop/configmaps": named,
        "/api/v1/namespaces/bank/configmaps": named,
        "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases": named,
        "/apis/authentication.k8s.io/v1/tokenreviews": {"spec": {"token": "a"}},
        "/apis/authentication.k8s.io/v1/selfsubjectreviews": {"kind": "SelfSubjectReview"},
        "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews": access,
    }
    assert {path: meets(path, body) for path, body in outside.items()} == dict.fromkeys(outside)
    assert meets("/api/v1/namespaces/dev-a/configmaps", named) == "closed"


def test_a_dead_webhook_lets_policies_be_deleted(register, meets, plane):
    install_crd(plane, "kyverno.io", "Policy", "policies")
    path, named = "/apis/kyverno.io/v1/namespaces/shop/policies", {"metadata": {"name": "a"}}
    plane.request("POST", path, {"apiVersion": "kyverno.io/v1", "kind": "Policy", **named})
    register(step(EVERYTHING), cluster_policies=True)
    assert meets(f"{path}/a", None, "DELETE") == "open"
    assert meets("/api/v1/namespaces/shop/pods/running", None, "DELETE") == "closed"
    assert meets("/api/v1/namespaces/shop/configmaps", named) == "closed"


def test_kyverno_can_start_again_while_the_webhook_is_down(register, meets):
    def met():
        return [
            meets(f"/api/v1/namespaces/{name}/configmaps", {"metadata": {"name": "a"}}) for name in SPACES
        ]

    register(step(MAP), cluster_policies=True, kyverno_config="bank/kyverno")
    assert met() == ["closed", "closed", "closed", "open"]
    followed = from_config_map({"metadata": {"name": "kyverno", "namespace": "dev-a"}})
    register(step(EVERYTHING), exemptions=(compile_exclusions(followed),), cluster_policies=True)
    assert met() == ["closed", "open", "closed", "closed"]
    assert meets("/api/v1/namespaces", {"metadata": {"name": "new"}}) == "closed"


def test_a_namespace_that_exclusions_leave_out_by_name_is_not_sent(register, meets):
    selector = {"matchExpressions": [{"key": NAME, "operator": "NotIn", "values": ["bank"]}]}
    header = {"apiVersion": "gatehouse.dev/v1", "kind": "Exclusions", "metadata": {"name": "x"}}
    for only, expected in ((False, None), (True, "closed")):  # the step is no policy of Kyverno's
        spec = {"outside": {"namespaceSelector": selector}, "kyvernoOnly": only}
        register(
            replace(step(MAP), policy=None),
            exemptions=(compile_exclusions(Document(header | {"spec": spec})),),
        )
        met = [
            meets(f"/api/v1/namespaces/{n}/configmaps", {"metadata": {"name": "a"}}) for n in ("shop", "bank")
        ]
        assert met == ["closed", expected]


def test_in_the_shadow_every_hook_is_open(register, meets):
    register(step(MAP), shadow=True)
    assert meets("/api/v1/namespaces/shop/configmaps", {"metadata": {"name": "a"}}) == "open"


def test_our_own_events_and_probes_meet_no_step(register, meets, plane, api):
    register(step(EVERYTHING))
    path = "/api/v1/namespaces/shop/events"
    event = {"metadata": {"name": "a"}, "involvedObject": {"namespace": "shop"}}
    ours = event | {"reportingComponent": COMPONENT}
    assert (meets(path, ours), meets(path, event)) == (None, "closed")
    other = {"Impersonate-User": "someone", "Impersonate-Group": "system:masters"}
    assert "failed calling webhook" in plane.request("POST", path, ours, headers=other).body["message"]
    plane.request("POST", path, ours)
    statuses = [plane.request("PATCH", f"{path}/a", {"count": 2}, headers=by).status for by in (other, {})]
    assert statuses == [500, 200]
    assert is_called(api, "abc", Options()) is False


def test_the_hold_can_be_stored_even_if_its_namespace_is_included(register, meets):
    register(step(replace(MAP, namespaces=("kube-system",))), included_namespaces=("kube-system",))
    path = "/api/v1/namespaces/kube-system/configmaps"
    assert [meets(path, {"metadata": {"name": n}}) for n in ("a", "gatehouse-unregistered")] == [
        "closed",
        None,
    ]


def test_a_resource_that_is_converted_meets_one_hook_in_each_version(plane, webhook, register, meets):
    install_crd(plane, "farm.example", "Duck", "ducks", versions=("v1", "v2"))
    old = Target("farm.example", "v1", kind="Duck", namespaces=("shop",))
    register(step(old), step(Target("", resource="events", equivalent=True)), step(EVERYTHING, mode="audit"))
    for version in ("v1", "v2"):
        body = {"apiVersion": f"farm.example/{version}", "kind": "Duck", "metadata": {"name": "a"}}
        met = [meets(f"/apis/farm.example/{version}/namespaces/{n}/ducks", body) for n in ("shop", "bank")]
        assert met == ["closed", "open"]
    event = {"metadata": {"name": "a"}, "regarding": {"namespace": "shop"}, **EVENT}
    seen = len(webhook.calls)
    assert meets("/apis/events.k8s.io/v1/namespaces/shop/events", event) == "closed"
    sent = [json.loads(call[3])["request"] for call in webhook.calls]
    assert {one["object"]["apiVersion"] for one in sent if one["kind"]["kind"] == "Duck"} == {
        "farm.example/v1"
    }
    assert {one["object"]["apiVersion"] for one in sent[seen:] if one["dryRun"]} == {"v1"}
