import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from admission.base.errors import Invalid, LookupFailed
from admission.base.limits import Deadline
from admission.cluster.connection import Connection
from admission.cluster.no_cluster import NoCluster
from admission.cluster.outbound import Response
from admission.engine.reply import response
from admission.plugins.outside_webhooks import caller
from admission.releases.installed_plugins import find_plugin
from tests.admission.plugins.examples import Example
from tests.admission.plugins.tables.image_policy_webhook import CONFIG, YES
from tests.support.engine import pod


def configured(**fields):
    return {"imagePolicy": CONFIG["imagePolicy"] | fields}


def question(obj, **fields):
    [query] = Example(obj, configured(**fields), cluster=YES).validated("ImagePolicyWebhook").facts.answers
    return query


@pytest.mark.parametrize(
    "given, seconds",
    [(None, (300, 30, 0.5)), (0, (300, 30, 0.5)), (-1, (0, 0, 0)), (1800, (1800, 1800, 1.8))],
)
def test_the_three_numbers(given, seconds):
    query = question(pod(), allowTTL=given, denyTTL=given, retryBackoff=given)
    assert (query.allow_ttl, query.deny_ttl, query.backoff) == seconds


@pytest.mark.parametrize(
    "field, value", [("allowTTL", 1801), ("denyTTL", 1801), ("denyTTL", -2), ("retryBackoff", 300_001)]
)
def test_a_number_out_of_range_is_refused(field, value):
    with pytest.raises(Invalid, match=field):
        find_plugin("ImagePolicyWebhook").compile(configured(**{field: value}))


def test_image_volumes_are_not_sent():
    query = question(pod(spec={"volumes": [{"name": "data", "image": {"reference": "data:1"}}]}))
    assert query.spec == {"containers": [{"image": "nginx:1.27"}], "namespace": "shop"}


def test_answers_are_kept_by_the_whole_spec():
    pods = pod(), pod("other"), pod(namespace="blog"), pod(annotations={"a.image-policy.k8s.io/b": "c"})
    assert [question(one).digest == question(pod()).digest for one in pods] == [True, True, False, False]


def test_failing_open_warns():
    reply = response(Example(pod(), configured(defaultAllow=True)).validated("ImagePolicyWebhook"))
    assert reply["allowed"]
    assert "failed calling the image policy backend" in reply["warnings"][0]


class Backend:
    """In the place of the network: it approves, with this HTTP status."""

    def __init__(self, status):
        self.status, self.calls = status, 0

    def request(self, request, deadline):
        self.calls += 1
        return Response(self.status, {}, b'{"status": {"allowed": true}}')


@pytest.mark.parametrize("draw, jitter", [(min, 1), (max, 1.2)])
def test_each_pause_is_half_as_long_again_with_up_to_a_fifth_more(monkeypatch, draw, jitter):
    pauses, backend = [], Backend(429)
    monkeypatch.setattr(caller, "time", SimpleNamespace(sleep=pauses.append, monotonic=time.monotonic))
    monkeypatch.setattr(caller, "random", SimpleNamespace(uniform=draw))
    with pytest.raises(LookupFailed, match="429"):
        caller.Caller(NoCluster(), backend, Connection()).answer(question(pod()), Deadline(30))
    assert pauses == pytest.approx([pause * jitter for pause in (0.5, 0.75, 1.125, 1.6875)])
    assert backend.calls == 5


@pytest.mark.parametrize("others, asked_again", [(1023, False), (1024, True)])
def test_the_last_1024_answers_are_kept(others, asked_again):
    backend, first = Backend(200), question(pod())
    answer = caller.Caller(NoCluster(), backend, Connection()).answer
    for query in (first, *(replace(first, digest=str(number)) for number in range(others)), first):
        answer(query, Deadline(30))
    assert backend.calls == 1 + others + asked_again
