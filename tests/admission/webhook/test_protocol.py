"""What a running webhook answers, over TLS."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import jsonpatch
import pytest

from admission.base.limits import MAX_DEPTH, MAX_REVIEW_BYTES
from devtools.process import wait_until
from tests.support.engine import chain
from tests.support.reviews import captured, patch_of
from tests.support.shared import ROOT, shared

PHASES = ("mutate", "validate")
NAMES = sorted(path.stem for path in shared("data", "reviews").glob("*.json"))
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"

NEW_PODS_WITHOUT_TEAM = {
    "pod-create",
    "pod-create-dry-run",
    "pod-create-generate-name",
    "pod-create-init-containers",
    "pod-create-privileged",
    "v1beta1-pod-create",
}
PATCHED = NEW_PODS_WITHOUT_TEAM | {"pod-create-three-containers", "pod-update"}
# No update is among them: as in Kyverno, a violation that the old object had is let pass.
WARNED = NEW_PODS_WITHOUT_TEAM | {
    "cronjob-create",
    "deployment-create",
    "deployment-server-side-apply-create",
    "job-create",
}
DENIED = {"ingress-create", "pod-create-privileged", "pod-ephemeralcontainers"}  # the last adds SYS_PTRACE


@pytest.fixture(scope="module")
def server(gatehouse):
    gatehouse.publish(ROOT / "examples")
    return gatehouse


def response_to(server, name, phase):
    review = captured(name)
    reply = server.webhook.post(f"/{phase}?timeout=10s", json=review).json()
    response = reply.pop("response")
    assert reply == {"apiVersion": review["apiVersion"], "kind": "AdmissionReview"}
    assert response.pop("uid") == review["request"]["uid"]
    return review["request"]["object"], response


@pytest.mark.parametrize("name", NAMES)
def test_mutating_every_captured_review(server, name):
    sent, response = response_to(server, name, "mutate")
    if name not in PATCHED:
        assert response == {"allowed": True}
        return
    patched = jsonpatch.apply_patch(sent, patch_of(response))
    sent["metadata"].setdefault("annotations", {})[SAFE_TO_EVICT] = "true"
    assert (response["allowed"], response["patchType"], patched) == (True, "JSONPatch", sent)


@pytest.mark.parametrize("name", NAMES)
def test_validating_every_captured_review(server, name):
    _, response = response_to(server, name, "validate")
    assert not {"patch", "patchType"} & set(response)
    assert (response["allowed"], "warnings" in response) == (name not in DENIED, name in WARNED)
    assert response.get("status", {}).get("code") == (403 if name in DENIED else None)


def test_a_narrower_path_another_host_and_a_chunked_body_change_nothing(server):
    body = json.dumps(captured("ingress-create")).encode()
    headers = {"Host": "gatehouse.gatehouse.svc:443"}
    reply = server.webhook.post("/validate/fail/", content=iter([body[:99], body[99:]]), headers=headers)
    assert reply.json()["response"]["allowed"] is False


def changed(**fields):
    return json.dumps(captured() | fields)


NO_REVIEWS = {
    "empty": ("", "not JSON"),
    "cut short": (changed()[:-9], "not JSON"),
    "not UTF-8": (b'{"kind": \xff}', "not JSON"),
    "a list": ("[]", "kind is not AdmissionReview"),
    "a pod": (changed(kind="Pod"), "kind is not AdmissionReview"),
    "another version": (changed(apiVersion="admission.k8s.io/v2"), "apiVersion is not"),
    "no request": (changed(request=None), "has no request"),
    "an empty request": (changed(request={}), "the request has no"),
    "a number as uid": (json.dumps(captured(uid=7)), "wrong type"),
    "a text as resource": (json.dumps(captured(resource="pods")), "wrong type"),
    "an unknown operation": (json.dumps(captured(operation="GET")), "operation is not"),
    "a list as object": (json.dumps(captured(object=[])), "not a JSON object"),
    "deep, with no uid": ("[" * 5000 + "]" * 5000, "past the limits"),
}


@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.parametrize("body, cause", NO_REVIEWS.values(), ids=list(NO_REVIEWS))
def test_a_body_that_is_no_review_gets_400(server, phase, body, cause):
    reply = server.webhook.post(f"/{phase}", content=body)
    assert (reply.status_code, cause in reply.text) == (400, True), reply.text


def test_other_methods_and_paths(server):
    replies = server.webhook.get("/validate"), server.webhook.post("/admin/", json=captured())
    assert [(r.status_code, r.headers.get("allow")) for r in replies] == [(405, "POST"), (404, None)]
    assert httpx.post(f"{server.status_url}/validate", json=captured(), trust_env=False).status_code == 404


def holding(value, name="pod-create"):
    """A review and its text, with raw JSON at the fourth level."""
    review = captured(name)
    review["request"]["object"]["extra"] = "VALUE"
    return review, json.dumps(review, sort_keys=True).replace('"VALUE"', value)


def nested(levels):
    return "[" * (levels - 3) + "]" * (levels - 3)


SIZES = {  # name: (a function that gives the JSON, the limit that the denial names)
    "at the depth limit": (lambda: nested(MAX_DEPTH), None),
    "one level more": (lambda: nested(MAX_DEPTH + 1), "256 levels"),
    "as deep as the apiserver sends": (lambda: nested(9998), "256 levels"),
    "20 MB": (lambda: '"' + "\\u003c" * 3_400_000 + '"', None),
    "past 32 MiB": (lambda: '"' + "x" * MAX_REVIEW_BYTES + '"', "32 MiB"),
}


@pytest.mark.parametrize("phase, name", [("mutate", "pod-create"), ("validate", "v1beta1-pod-create")])
@pytest.mark.parametrize("value, limit", SIZES.values(), ids=list(SIZES))
def test_a_body_past_the_limits_is_denied_with_its_uid(server, phase, name, value, limit):
    review, body = holding(value(), name)
    reply = server.webhook.post(f"/{phase}", content=body).raise_for_status().json()
    response = reply["response"]
    assert (reply["apiVersion"], response["uid"]) == (review["apiVersion"], review["request"]["uid"])
    assert response["allowed"] is (limit is None)
    assert limit is None or limit in response["status"]["message"]


def test_every_reply_is_stored_even_at_and_past_the_limits(server):
    sent = dict(holding(nested(levels))[::-1] for levels in (10, MAX_DEPTH, MAX_DEPTH + 1))
    for body in sent:
        server.webhook.post("/validate", content=body)
    uids = [review["request"]["uid"] for review in sent.values()]

    def verdicts():
        stored = {row["uid"]: row["allowed"] for row in server.decisions()}
        return set(uids) <= set(stored) and [stored[uid] for uid in uids]

    assert wait_until(verdicts, "the decisions") == [True, True, False]
    assert server.metric("gatehouse_log_failures_total") == 0


def fresh_connections(server):
    """Each call may meet another worker."""
    headers = {"Connection": "close"}
    return httpx.Client(
        base_url=server.url, verify=server.trust(), headers=headers, trust_env=False, timeout=60
    )


def test_every_port_has_probes_and_the_sum_over_all_workers(server):
    series = 'gatehouse_review_seconds_count{operation="DELETE",phase="validate",verdict="allowed"}'
    before = server.metric("gatehouse_review_seconds_count", operation="DELETE", phase="validate")
    with fresh_connections(server) as client:
        for _ in range(20):
            client.post("/validate", json=captured("pod-delete", namespace="private-name"))
        for url in (server.url, server.status_url, server.portal_url):
            # As the kubelet and Prometheus do, by a pod's address.
            pages = [
                client.get(f"{url}/{p}", headers={"Host": "10.0.0.7"})
                for p in ("healthz", "readyz", "metrics")
            ]
            assert [page.status_code for page in pages] == [200] * 3
            assert f"{series} {before + 20:.1f}" in pages[-1].text
            assert not re.search("private-name|shop", pages[-1].text)


def marking(word):
    """Two chains, which run first and last, that both name the word in their denials."""
    step = {"plugin": "EnforcePodAnnotations", "config": {"annotations": [f"mark-{word}"]}}
    return [chain(step | {"name": name}, name=name) for name in ("a", "z")]


def test_no_request_sees_half_a_release(server):
    old = server.publish(*marking("old"))
    new = server.publish(*marking("new"))
    finished, seen = threading.Event(), set()

    def marks(client):
        message = client.post("/validate", json=captured()).json()["response"]["status"]["message"]
        return tuple(word for line in message.splitlines() for word in set(re.findall(r"mark-(\w+)", line)))

    def hammer():
        with fresh_connections(server) as client:
            while not finished.is_set():
                seen.add(marks(client))

    with ThreadPoolExecutor() as pool, fresh_connections(server) as client:
        callers = [pool.submit(hammer) for _ in range(2)]
        try:
            for number, word in [(old, "old"), (new, "new")] * 2:
                server.roll_back(number)
                assert {marks(client) for _ in range(10)} == {(word, word)}
        finally:
            finished.set()
    assert [caller.result() for caller in callers] == [None, None]
    assert seen == {("old", "old"), ("new", "new")}
