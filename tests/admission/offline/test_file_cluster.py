"""Lookups answered from manifests."""

import pytest

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.queries import ApiCall, Discover, Get, HttpCall, ListObjects
from admission.images.queries import ImageData
from admission.offline.file_cluster import FileCluster
from tests.support.engine import pod

A, B = pod("a", labels={"tier": "web"}), pod("b", "bank", labels={"tier": "db", "old": ""})
CACTUS = {"apiVersion": "example.com/v1", "kind": "Cactus", "metadata": {"name": "c"}}
DEFINITION = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "spec": {"group": "example.com", "names": {"kind": "Cactus", "plural": "cacti"}, "scope": "Cluster"},
}
IMAGE = {"image": "nginx", "config": {"os": "linux"}}
CLUSTER = FileCluster([A, B, CACTUS, DEFINITION], [IMAGE])

ANSWERS = {
    Get("v1", "pods", "shop", "a"): A,
    Get("v1", "pods", "bank", "a"): None,
    Get("example.com/v2", "cacti", "", "c"): CACTUS,
    Discover("example.com/v1", "Cactus"): {"resource": "cacti", "namespaced": False},
    Discover("example.com/v1", "Fern"): None,
    ListObjects("v1", "pods"): [A, B],
    ListObjects("v1", "pods", "bank"): [B],
    ListObjects("v1", "secrets"): [],
    ListObjects("v1", "pods", "", "tier in (web, db),!old"): [A],
    ListObjects("v1", "pods", "", "tier!=web,old"): [B],
    ApiCall("/api/v1/namespaces/shop/pods/a"): A,
    ImageData("docker.io/nginx:latest"): IMAGE | {"configData": {"os": "linux"}},
}


@pytest.mark.parametrize("query", ANSWERS, ids=lambda query: query.key)
def test_answers(query):
    assert CLUSTER.answer(query, Deadline()) == ANSWERS[query]


@pytest.mark.parametrize("filters", ["labelSelector=tier%3Dweb", "fieldSelector=metadata.name!=b"])
def test_an_api_call_lists(filters):
    assert CLUSTER.answer(ApiCall(f"/api/v1/pods?{filters}"), Deadline())["items"] == [A]


UNKNOWN = [
    ApiCall("/api/v1/services"),
    ListObjects("v1", "pods", "", "a b"),
    ImageData("redis"),
    HttpCall("http://localhost"),
]


@pytest.mark.parametrize("query", UNKNOWN, ids=lambda query: query.key)
def test_what_no_file_answers_is_an_error(query):
    with pytest.raises(LookupFailed):
        CLUSTER.answer(query, Deadline())
