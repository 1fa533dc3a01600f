import pytest

from admission.base.errors import Invalid
from admission.cluster import buckets
from admission.cluster.queries import TakeToken
from admission.engine.reply import response
from tests.admission.plugins.examples import Example, messages
from tests.admission.plugins.tables.event_rate_limit import EXAMPLES, event, limits
from tests.support.engine import Answers, chain, release_of, validate

A, B = event(), event("blog", "db")
SERIES = {  # name: (config, events or seconds that pass, which events are allowed)
    "a burst": (limits("Server"), [A, B, A], "++-"),
    "a refill": (limits("Server"), [A, A, A, 1.0, A, A], "++-+-"),
    "no more than the burst is saved": (limits("Server"), [A, 60.0, A, A, A], "+++-"),
    "by namespace": (limits("Namespace"), [A, A, A, B], "++-+"),
    "by user": (limits("User"), [A, B, B], "++-"),
    "by object, in either API": (limits("SourceAndObject"), [A, A, event(api="events.k8s.io/v1"), B], "++-+"),
    "a dropped bucket starts full": (limits("Namespace", cacheSize=1), [A, A, B, A], "++++"),
    "every limit spends": (
        {"limits": [{"type": "Namespace", "qps": 1, "burst": 1}, *limits("Server")["limits"]]},
        [A, A, B],
        "+--",
    ),
}


@pytest.mark.parametrize("config, series, allowed", SERIES.values(), ids=list(SERIES))
def test_buckets(monkeypatch, config, series, allowed):
    release, cluster, found, now = (
        release_of(chain({"plugin": "EventRateLimit", "config": config})),
        Answers(),
        "",
        [0.0],
    )
    monkeypatch.setattr(buckets, "monotonic", lambda: now[0])
    for item in series:
        if type(item) is float:
            now[0] += item
        else:
            found += "+" if validate(release, item, cluster).allowed else "-"
    assert found == allowed


def test_the_status_is_429():
    status = response(EXAMPLES["none is"].validated("EventRateLimit"))["status"]
    assert status["code"] == 429
    assert status["message"].startswith("[EventRateLimit] the Server limit on Events is reached; send fewer")


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"limits": []},
        limits("Node"),
        *(limits("User", **bad) for bad in ({"burst": 0}, {"qps": 0}, {"cacheSize": -1})),
    ],
)
def test_a_bad_config_is_refused(config):
    with pytest.raises(Invalid, match=r"spec\.steps\[0\]\.config"):
        release_of(chain({"plugin": "EventRateLimit", "config": config}))


ABOUT = {"kind": "Pod", "namespace": "shop", "name": "web", "uid": "7", "apiVersion": "v1"}
SOURCE, WHOLE = {"component": "kubelet", "host": "a"}, "kubelet/a/Pod/shop/web/7/v1"
KEYS = {  # name: (type, event, its bucket)
    "namespace": ("Namespace", A, "shop"),
    "user": ("User", A, "dev"),
    "core": ("SourceAndObject", A | {"source": SOURCE, "involvedObject": ABOUT}, WHOLE),
    "events.k8s.io": (
        "SourceAndObject",
        event(api="events.k8s.io/v1") | {"deprecatedSource": SOURCE, "regarding": ABOUT},
        WHOLE,
    ),
}


@pytest.mark.parametrize("type_, sent, key", KEYS.values(), ids=list(KEYS))
def test_a_refusal_names_the_type_and_the_bucket(type_, sent, key):
    cluster = Answers({TakeToken(type_, 1, 2, 4096, key): False})
    example = Example(sent, limits(type_), cluster=cluster, request={"userInfo": {"username": "dev"}})
    assert messages(example.validated("EventRateLimit")) == [
        f"the {type_} limit on Events is reached for {key}; send fewer"
    ]
