"""Two replicas, each with its own connection and cache, reserve from one ResourceQuota."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import cycle

from admission.base.limits import Deadline
from admission.cluster.connection import Connection
from admission.cluster.live import open_cluster
from admission.cluster.queries import ListObjects
from admission.engine.decide import decide
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Phase
from tests.admission.plugins.examples import manifest
from tests.admission.plugins.world import namespace
from tests.support.engine import chain, pod, release_of

HOME = "quota-replicas"
QUOTAS = f"/api/v1/namespaces/{HOME}/resourcequotas"


class Lagging:
    """A replica whose cache never learns of anyone's writes."""

    def __init__(self, live):
        query = ListObjects("v1", "resourcequotas", HOME)
        self.live, self.cached = live, {query: live.answer(query, Deadline(60))}

    def answer(self, query, deadline):
        return self.cached.get(query) or self.live.answer(query, deadline)


def test_stale_replicas_admit_exactly_the_quota(control_plane):
    hard = {"pods": "5"}
    control_plane.request("POST", "/api/v1/namespaces", namespace(HOME))
    control_plane.request("POST", QUOTAS, manifest("v1", "ResourceQuota", {"hard": hard}, namespace=HOME))
    control_plane.request("PATCH", f"{QUOTAS}/web/status", {"status": {"hard": hard, "used": {"pods": "0"}}})
    release = release_of(chain({"plugin": "ResourceQuota", "config": {"reserve": True}}))

    def admit(number, replica):
        review = manifest_review(pod(f"p{number}", HOME), Phase.VALIDATE)
        return decide(release, review, replica, deadline=Deadline(60), may_write=True).results[0].status

    connection = Connection(control_plane.kubeconfig)
    with (
        closing(open_cluster(connection)) as a,
        closing(open_cluster(connection)) as b,
        ThreadPoolExecutor(12) as pool,
    ):
        found = sorted(pool.map(admit, range(12), cycle([Lagging(a), Lagging(b)])))
    assert found == ["fail"] * 7 + ["pass"] * 5
    assert control_plane.request("GET", f"{QUOTAS}/web").body["status"]["used"] == hard
