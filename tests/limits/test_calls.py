"""The limits on lookups and on calls to other webhooks."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from admission.base import expiring_cache, limits
from admission.base.errors import LookupFailed
from admission.base.limits import MIB, Deadline
from admission.cluster import cache, credentials, reply_cache
from admission.cluster.api import Page
from admission.cluster.connection import Connection
from admission.cluster.live import open_cluster
from admission.cluster.queries import ApiCall, Get, HttpCall, ListObjects, Read
from admission.engine.decide import decide
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Origin, Phase
from devtools.process import wait_until
from tests.admission.plugins.outside_webhooks.calls import WithSecrets, backend, message, run, step
from tests.admission.plugins.outside_webhooks.replies import YES
from tests.support.engine import Answers, chain, pod, release_of
from tests.support.loopback import serving


def padded(size):
    return lambda call: call.reply(body=b'{"items": []}'.ljust(size))


def nested(levels):
    return lambda call: call.reply(body=b"[" * levels + b"]" * levels)


def redirecting(times):
    def respond(call):
        done = int(call.path[1:])
        call.reply() if done == times else call.reply(302, Location=f"/{done + 1}")

    return respond


LOOKUPS = {  # name: (the query, by default an outside call; the server for a number; the limit; the cause)
    "outside": (None, padded, 16 * MIB, "16,777,216 bytes"),
    "nesting": (None, nested, 256, "256 levels"),
    "redirects": (None, redirecting, 5, "limit of 5 redirects"),
    "object": (Get("v1", "configmaps", "shop", "a"), padded, 16 * MIB, "16 MiB"),
    "list": (ListObjects("v1", "pods", "shop"), padded, 64 * MIB, "64 MiB"),
}


@pytest.mark.parametrize("query, server_for, limit, cause", LOOKUPS.values(), ids=list(LOOKUPS))
def test_lookup(tmp_path, query, server_for, limit, cause):
    def ask(number):
        with serving(server_for(number)) as server:
            kubeconfig = {
                "clusters": [{"name": "a", "cluster": {"server": server.url}}],
                "contexts": [{"name": "a", "context": {"cluster": "a"}}],
                "current-context": "a",
            }
            (path := tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
            with closing(open_cluster(Connection(path, allowed_hosts=(server.place,)))) as cluster:
                return cluster.answer(query or HttpCall(f"{server.url}/0"), Deadline(60))

    assert ask(limit) is not None
    with pytest.raises(LookupFailed, match=cause):
        ask(limit + 1)


def test_age_of_cached_state(clock):
    clock.drive(cache)
    ended = threading.Event()
    silent = SimpleNamespace(pages=lambda path: [Page([], "1", "")], watch=lambda *_: ended.wait() and ())
    watched = cache.Cache(silent, None, Read("v1", "pods", namespace=""))
    wait_until(lambda: watched.answers_for("v1", "pods", ""), "the first list")
    used = [watched.answers_for("v1", "pods", "") for clock.now in (29.9, 30)]
    watched.stop()
    ended.set()
    assert used == [True, False]


def test_age_of_credentials(hooks, clock):
    clock.drive(credentials, expiring_cache)
    hook, secrets = hooks.hook(YES), {}
    with closing(WithSecrets(hooks.place, secrets)) as cluster:
        for clock.now in (0, 29.9, 30):
            secrets["client"] = {"token": f"at-{clock.now}"}
            assert run(cluster, step(hook, config={"credentials": {"*": "policy/client"}})).allowed
    sent = [headers["Authorization"] for headers, *_ in hooks.calls(hook)]
    assert sent == ["Bearer at-0", "Bearer at-0", "Bearer at-30"]


@pytest.mark.parametrize("interval, seconds", [(600, 600), (3600, 3600), (3601, 3600)])
def test_age_of_a_global_reply(clock, interval, seconds):
    clock.drive(reply_cache, expiring_cache)
    cluster, calls = Answers({ApiCall("/api/v1/pods"): {}}), []
    kept = reply_cache.Replies(cluster)
    for clock.now in (0, seconds - 0.1, seconds):
        kept.answer(ApiCall("/api/v1/pods", max_age=interval), Deadline())
        calls.append(len(cluster.asked))
    assert calls == [1, 1, 2]


def answering(hooks, size=0, levels=3):
    def answer(request):
        extra = json.loads("[" * (levels - 1) + "]" * (levels - 1))
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "extra": extra}
        return json.dumps(review | {"response": {"uid": request["uid"], **YES}}).encode().ljust(size)

    return step(hooks.hook(answer, timeoutSeconds=30))


def image_backend(hooks, size):
    review = {"apiVersion": "imagepolicy.k8s.io/v1alpha1", "kind": "ImageReview", "status": YES}
    return backend(hooks, json.dumps(review).encode().ljust(size))


REPLIES = {  # name: (the step for a number, the limit, the cause)
    "size": (answering, 8 * MIB, "8,388,608 bytes"),
    "nesting": (lambda hooks, n: answering(hooks, levels=n), 256, "256 levels"),
    "image backend": (image_backend, 64 * 1024, "65,536 bytes"),
}


@pytest.mark.parametrize("step_for, limit, cause", REPLIES.values(), ids=list(REPLIES))
def test_hooks_reply(hooks, outside, step_for, limit, cause):
    assert run(outside, step_for(hooks, limit), deadline=Deadline(60)).allowed
    assert cause in message(run(outside, step_for(hooks, limit + 1), deadline=Deadline(60)))


@pytest.mark.parametrize("timeout, seconds", [(17, 17), (18, 18), (19, 18)])
def test_time_for_a_hook(hooks, outside, clock, timeout, seconds):
    def allowed_after(wait):
        def answer(request):
            clock.now += wait
            # Large, so that it takes a further read, which looks at the clock.
            return YES | {"padding": "x" * MIB}

        return run(outside, step(hooks.hook(answer, timeoutSeconds=timeout)), deadline=Deadline(20)).allowed

    clock.drive(limits)
    assert (allowed_after(seconds - 5), allowed_after(seconds)) == (True, False)


WAITING = {  # name: (the calls that wait for each webhook, the cause)
    "for one": ([64], "limit of 64 calls"),
    "for all": ([64, 63, 1], "limit of 128 requests"),
}


@pytest.mark.parametrize("counts, cause", WAITING.values(), ids=list(WAITING))
def test_waiting(hooks, outside, clock, counts, cause):
    clock.drive(limits)
    assert run(outside, step(hooks.hook(YES))).allowed  # so that all share one pool of connections
    go, arrived = threading.Event(), []
    slow = [
        hooks.hook(lambda one: arrived.append(one) or (go.wait(100) and YES), timeoutSeconds=30)
        for _ in counts
    ]
    releases = [release_of(chain(step(hook))) for hook in slow]

    def ask(release):
        return decide(
            release,
            manifest_review(pod(), Phase.VALIDATE, origin=Origin.APISERVER, uid="a"),
            outside,
            deadline=Deadline(60),
            may_write=True,
        )

    with ThreadPoolExecutor(sum(counts)) as pool:
        try:
            waiting = [
                pool.submit(ask, one) for one, n in zip(releases, counts, strict=True) for _ in range(n)
            ]
            wait_until(
                lambda: len(arrived) == sum(counts) or any(one.done() for one in waiting), "every call"
            )
            assert [message(one.result()) for one in waiting if one.done()] == []
            assert cause in message(ask(releases[-1]))
        finally:
            go.set()
    assert all(one.result().allowed for one in waiting)
    assert ask(releases[-1]).allowed
