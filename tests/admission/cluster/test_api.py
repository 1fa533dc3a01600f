"""What the apiserver does to a call: it throttles it, or reads its body as YAML."""

import json
import time
from contextlib import contextmanager

import pytest

from admission.base.limits import Deadline
from admission.cluster.api import APPLY_PATCH, Api, ApiError, path_of
from admission.cluster.connection import Connection
from devtools.process import wait_until
from tests.support.loopback import serving


@pytest.fixture
def api(control_plane):
    with Api(Connection(control_plane.kubeconfig)) as api:
        yield api


def apply(api, path, body):
    query = {"fieldManager": "test"}
    return api.call("PATCH", path, Deadline(60), body, query=query, content_type=APPLY_PATCH)


def test_every_text_survives_an_apply(api, space):
    codes = (*range(0xD800), *range(0xE000, 0x10000), 0x10000, 0x1F600, 0x1FFFF, 0x10FFFF)
    texts = [
        "".join(map(chr, codes)),
        *(f" a {char} b{char}{char}--- {char}" for char in "\x7f\x85\u2028\u2029\ufeff\n\t"),
        *("", "null", "~", "yes", "1e3", "0o7", "2026-01-01", "\\u0085", '\\"', '":', "x" * 2000 + '":'),
    ]
    data = {str(number): text for number, text in enumerate(texts)}
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "texts"}, "data": data}
    assert apply(api, path_of("v1", "configmaps", space, "texts"), body)["data"] == data


def test_every_key_and_number_survives_an_apply(api, space):
    keys = ("<<", "null", "", "1", "on", "a\x85b", "\x7f", "k" * 998, "k" * 1100, "é" * 600, "\x85" * 200)
    data = {key: {key: [1, -(2**63), 0.1, 1e-7, 1e300, True, key]} for key in keys}
    body = {"apiVersion": "apps/v1", "kind": "ControllerRevision", "revision": 1, "data": data}
    path = path_of("apps/v1", "controllerrevisions", space, "keys")
    assert apply(api, path, body | {"metadata": {"name": "keys"}})["data"] == data


def test_a_real_throttle_is_waited_out(api, control_plane, create, space, monkeypatch):
    """An eviction gets 429 and Retry-After while its disruption budget has not been processed."""
    spec = {"containers": [{"name": "a", "image": "a"}]}
    pod = path_of("v1", "pods", space, "a")
    create(path_of("v1", "pods", space), "a", spec=spec)
    control_plane.request("PATCH", f"{pod}/status", {"status": {"phase": "Running"}})
    budgets = path_of("policy/v1", "poddisruptionbudgets", space)
    create(budgets, "all", spec={"selector": {}, "maxUnavailable": 1})
    eviction, pauses = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "a"}}, []

    def lift(seconds):
        pauses.append(seconds)
        control_plane.request("DELETE", f"{budgets}/all")

    with monkeypatch.context() as patch:
        patch.setattr(time, "sleep", lift)
        assert api.call("POST", f"{pod}/eviction", Deadline(60), eviction)["status"] == "Success"
    assert pauses == [10]
    wait_until(lambda: control_plane.request("GET", pod).status == 404)


@contextmanager
def answering(tmp_path, *replies):
    """Each reply is a status and its Retry-After. The last one repeats."""

    def respond(call):
        status, pause = replies[min(len(server.calls), len(replies)) - 1]
        call.reply(status, **({} if pause is None else {"Retry-After": pause}))

    with serving(respond) as server:
        config = {
            "clusters": [{"name": "a", "cluster": {"server": server.url}}],
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
            "current-context": "a",
        }
        (tmp_path / "config").write_text(json.dumps(config))
        with Api(Connection(tmp_path / "config")) as api:
            yield api, server.calls


THROTTLES = {  # name: (replies, the status in the end, pauses)
    "twice": ([(429, 1), (429, 2), (200, None)], 200, [1, 2]),
    "a server that shuts down": ([(503, 1), (200, None)], 200, [1]),
    "no pause is named": ([(429, None), (200, None)], 429, []),
    "no number": ([(429, "soon"), (200, None)], 429, []),
    "past the deadline": ([(429, 61), (200, None)], 429, []),
    "a write that may have been made": ([(504, 1), (200, None)], 504, []),
    "for ever": ([(429, 0)], 429, [0] * 10),
}


@pytest.mark.parametrize("replies, status, expected", THROTTLES.values(), ids=list(THROTTLES))
def test_retry_after(tmp_path, monkeypatch, replies, status, expected):
    pauses, found = [], 200
    monkeypatch.setattr(time, "sleep", pauses.append)
    with answering(tmp_path, *replies) as (api, calls):
        try:
            api.call("POST", "/api/v1/things", Deadline(60), {"a": 1})
        except ApiError as error:
            found = error.status
    assert (found, pauses) == (status, expected)
    assert [body for *_, body, _ in calls] == [b'{"a":1}'] * (len(expected) + 1)


def test_a_throttled_watch_is_opened_again(tmp_path):
    with answering(tmp_path, (429, 0), (200, None)) as (api, calls):
        assert (list(api.watch("/api/v1/pods", "1", 60)), len(calls)) == ([], 2)
