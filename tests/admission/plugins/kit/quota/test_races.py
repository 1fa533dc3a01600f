"""Limits hold when requests race through two webhook workers, behind a real apiserver."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.admission.plugins.examples import manifest
from tests.admission.plugins.tables.cluster_resource_quota import NAME, quota
from tests.admission.plugins.world import thing
from tests.support.engine import chain, pod


@pytest.fixture(scope="module")
def plane(new_control_plane, new_gatehouse):
    plane = new_control_plane("--disable-admission-plugins=ResourceQuota,ServiceAccount")
    for name, team in (("shop", "blue"), ("blog", "blue"), ("alone", "red")):
        plane.request(
            "POST", "/api/v1/namespaces", thing("v1", "Namespace", name, {"labels": {"team": team}})
        )
    path, hard = "/api/v1/namespaces/alone/resourcequotas", {"pods": "3"}
    plane.request("POST", path, manifest("v1", "ResourceQuota", {"hard": hard}, namespace="alone"))
    plane.request("PATCH", f"{path}/web/status", {"status": {"hard": hard, "used": {"pods": "0"}}})
    steps = (
        {"plugin": "EventRateLimit", "config": {"limits": [{"type": "Namespace", "qps": 1, "burst": 1}]}},
        {"plugin": "ResourceQuota", "config": {"reserve": True}},
        {"plugin": NAME},
    )
    new_gatehouse("--workers=2", cluster=plane).publish(chain(*steps), quota({"pods": 3}))
    return plane


def race(plane, resource, objects, query=""):
    def create(obj):
        return plane.request(
            "POST", f"/api/v1/namespaces/{obj['metadata']['namespace']}/{resource}{query}", obj
        )

    with ThreadPoolExecutor(len(objects)) as pool:
        return Counter(reply.status for reply in pool.map(create, objects))


@pytest.mark.parametrize(
    "namespaces", [["alone"], ["shop", "blog"]], ids=["ResourceQuota", "ClusterResourceQuota"]
)
def test_exactly_the_quota_is_admitted_and_a_dry_run_takes_none_of_it(plane, namespaces):
    pods = [pod(f"p{n}", namespaces[n % len(namespaces)]) for n in range(12)]
    assert race(plane, "pods", pods, "?dryRun=All") == {201: 12}
    assert race(plane, "pods", pods) == {201: 3, 403: 9}


def test_a_flood_of_events_gets_429(plane):
    about = {"kind": "Pod", "namespace": "shop", "name": "web"}
    events = [thing("v1", "Event", f"e{n}", {"namespace": "shop"}, involvedObject=about) for n in range(30)]
    assert race(plane, "events", events).keys() == {201, 429}
