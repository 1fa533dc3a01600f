"""A GlobalContextEntry's call is made once in each refreshInterval."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from admission.base import expiring_cache
from admission.base.limits import Deadline
from admission.cluster import reply_cache
from admission.cluster.connection import Connection
from admission.cluster.live import open_cluster
from admission.cluster.queries import ApiCall
from tests.admission.policies.kyverno.policies import deny, policy, statuses, workload
from tests.support.engine import Answers, release_of, validate
from tests.support.loopback import serving

CASES = {  # name: (refreshInterval, the time and the service's status at each decision, results, calls)
    "within the interval": ("1m", [(0, 200), (59, 500)], ["fail", "fail"], 1),
    "after it": ("1m", [(0, 200), (60, 200), (61, 200)], ["fail", "fail", "fail"], 2),
    "never past an hour": ("24h", [(0, 200), (3600, 200)], ["fail", "fail"], 2),
    "a failure is not kept": ("1m", [(0, 500), (1, 200)], ["error", "fail"], 2),
    "an old reply does not hide one": ("1m", [(0, 200), (60, 500)], ["fail", "error"], 2),
}


def release_calling(url, interval, attempts=1):
    entry = {
        "apiVersion": "kyverno.io/v2",
        "kind": "GlobalContextEntry",
        "metadata": {"name": "shop"},
        "spec": {"apiCall": {"service": {"url": url}, "refreshInterval": interval, "retryLimit": attempts}},
    }
    context = "context: [{name: shop, globalReference: {name: shop}}]"
    return release_of(entry, policy(f"{context}\n{deny('{{ shop.closed }}')}"))


@pytest.mark.parametrize("interval, moments, results, calls", CASES.values(), ids=list(CASES))
def test_a_reply_lasts_for_its_interval(monkeypatch, interval, moments, results, calls):
    now, found = SimpleNamespace(), []
    for module in (reply_cache, expiring_cache):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: now.seconds))
    with (
        serving(lambda call: call.reply(now.status, b'{"closed": true}')) as server,
        closing(open_cluster(Connection(allowed_hosts=(server.place,)))) as cluster,
    ):
        release = release_calling(server.url, interval)
        for now.seconds, now.status in moments:
            found.append(statuses(validate(release, workload(), cluster))["r"])
    assert (found, len(server.calls)) == (results, calls)


@pytest.mark.parametrize(
    "replies, attempts, result, calls",
    [([503, 503, 200], 3, "fail", 3), ([503, 503, 200], 2, "error", 2), ([404, 200], 3, "error", 1)],
)
def test_a_service_that_fails_is_tried_up_to_the_retry_limit(replies, attempts, result, calls):
    replies = iter(replies)
    with (
        serving(lambda call: call.reply(next(replies), b'{"closed": true}')) as server,
        closing(open_cluster(Connection(allowed_hosts=(server.place,)))) as cluster,
    ):
        decision = validate(release_calling(server.url, "1m", attempts), workload(), cluster)
    assert (statuses(decision)["r"], len(server.calls)) == (result, calls)


@pytest.mark.parametrize("resource, calls", [("pods", 1), ("secrets", 2)])
def test_secrets_are_not_kept(resource, calls):
    cluster = Answers({ApiCall(f"/api/v1/{resource}"): {"items": []}})
    kept = reply_cache.Replies(cluster)
    for _ in range(2):
        assert kept.answer(ApiCall(f"/api/v1/{resource}", max_age=60), Deadline()) == {"items": []}
    assert len(cluster.asked) == calls
