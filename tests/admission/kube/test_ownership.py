"""The workload that a request belongs to."""

import pytest

from admission.base.errors import Invalid
from admission.kube.manifest_review import manifest_review
from admission.kube.ownership import Workload, belongs_to, workload_of
from admission.kube.review import Origin
from tests.support.engine import release_of

BUILT_IN = "system:serviceaccount:kube-system:job-controller"
OPERATOR = "system:serviceaccount:db:operator"
WEB = Workload("apps", "Deployment", "web")
HASH = {"pod-template-hash": "5d8f"}


def request(what, name="", owner="", user=BUILT_IN, **metadata):
    api_version, _, kind = what.rpartition("/")
    if owner:
        reference = dict(zip(("apiVersion", "kind", "name"), owner.rsplit("/", 2), strict=True))
        metadata["ownerReferences"] = [{"kind": "Other", "name": "x"}, reference | {"controller": True}]
    manifest = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **metadata}}
    return manifest_review(manifest, userInfo={"username": user}, origin=Origin.APISERVER)


CASES = {
    "a Deployment's Pod": (request("v1/Pod", owner="apps/v1/ReplicaSet/web-5d8f", labels=HASH), WEB),
    "its ReplicaSet": (request("apps/v1/ReplicaSet", "web-5d8f", "apps/v1/Deployment/web"), WEB),
    "a plain ReplicaSet's Pod": (request("v1/Pod", owner="apps/v1/ReplicaSet/web-5d8f"), Workload("apps", "ReplicaSet", "web-5d8f")),
    "a Rollout's Pod": (request("v1/Pod", owner="apps/v1/ReplicaSet/web-5d8f", labels={"rollouts-pod-template-hash": "5d8f"}), Workload("argoproj.io", "Rollout", "web")),
    "a CronJob's Pod": (request("v1/Pod", owner="batch/v1/Job/report-29975040"), Workload("batch", "CronJob", "report")),
    "a dated Job's Pod": (request("v1/Pod", owner="batch/v1/Job/report-20261229"), Workload("batch", "Job", "report-20261229")),
    "an operator's Pod": (request("v1/Pod", "db-1", "a.io/v1/Database/db", OPERATOR), Workload("a.io", "Database", "db")),
    "an operator's Deployment": (request("apps/v1/Deployment", "web", "a.io/v1/Site/s", OPERATOR), WEB),
    "a generated Job": (request("batch/v1/Job", "load-x7k2p", user="alice", generateName="load-"), Workload("batch", "Job", "", "load-")),
    "a name beside generateName": (request("v1/Pod", "load-test", generateName="load-"), Workload("", "Pod", "load-test")),
    "a forged owner": (request("v1/Pod", "p", "apps/v1/ReplicaSet/web-5d8f", OPERATOR, labels=HASH), Workload("", "Pod", "p")),
    "a node's own Pod": (request("v1/Pod", "p", "v1/Node/n", "system:node:n"), Workload("", "Pod", "p")),
}  # fmt: skip


@pytest.mark.parametrize(("review", "workload"), CASES.values(), ids=list(CASES))
def test_workload_of(review, workload):
    assert workload_of(review) == workload
    covering = {other for _, other in CASES.values() if belongs_to(other, review)}
    assert covering - {Workload("apps", "ReplicaSet", "web-5d8f"), Workload("a.io", "Site", "s")} <= {
        workload
    }
    assert workload in covering


def test_a_generated_jobs_pods_belong_to_it():
    job = Workload("batch", "Job", "", "load-")
    pods = (request("v1/Pod", owner=f"batch/v1/Job/{name}") for name in ("load-b4c9z", "load-admin"))
    assert [belongs_to(job, pod) for pod in pods] == [True, False]


def test_an_update_cannot_join_a_workload():
    owned, plain = CASES["a Deployment's Pod"][0].object, request("v1/Pod").object
    updates = (manifest_review(owned, operation="UPDATE", old=old, userInfo={}) for old in (owned, plain))
    assert [belongs_to(WEB, update) for update in updates] == [True, False]


@pytest.mark.parametrize(
    ("workload", "why"),
    [
        ({"kind": "Deployment", "name": "web"}, "add apiGroup: apps"),
        ({"apiGroup": "apps", "kind": "Deployment", "name": "web-*"}, "takes no wildcard"),
        ({"kind": "Pod"}, "exactly one of name and generateName"),
    ],
)
def test_a_workload_that_would_cover_nothing(workload, why):
    spec = {
        "reason": "r",
        "owner": "o",
        "ends": "2099-01-01",
        "lifts": [{"step": "s"}],
        "objects": {"workload": workload},
    }
    with pytest.raises(Invalid, match=why):
        release_of(
            {"apiVersion": "gatehouse.dev/v1", "kind": "Exception", "metadata": {"name": "e"}, "spec": spec}
        )
