"""Gatehouse's own Secrets stay closed, even to an account that may read everything."""

from contextlib import closing

import pytest

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.connection import Connection
from admission.cluster.live import open_cluster
from admission.cluster.queries import ApiCall, Get, ListObjects
from admission.releases.existing_objects import existing_objects
from admission.targets import Target
from portal.config import config
from portal.deployment.own_secret import OwnSecret


@pytest.fixture
def cluster(control_plane, create, space, monkeypatch):
    monkeypatch.setenv("GATEHOUSE_OWN_SECRET", f"elsewhere/theirs {space}/ours-?")
    for name in ("ours-0", "theirs"):
        create(f"/api/v1/namespaces/{space}/secrets", name, stringData={"key": name})
    with closing(open_cluster(Connection(control_plane.kubeconfig, own=config.own))) as cluster:
        yield cluster


def test_a_lookup_of_one_is_an_error(cluster, space):
    path = f"/api/v1/namespaces/{space}/secrets"
    version = cluster.api.page(path, Deadline()).version
    OwnSecret(cluster.api, space, "ours-0").write({"key": b"renewed"})
    watch = ApiCall(f"{path}?watch=true&timeoutSeconds=1&resourceVersion={version}")
    for query in (Get("v1", "secrets", space, "ours-0"), ApiCall(f"{path}//%6furs-0"), watch):
        with pytest.raises(LookupFailed, match=f"{space}/ours-0 is Gatehouse's own"):
            cluster.answer(query, Deadline())
    assert cluster.answer(Get("v1", "secrets", space, "theirs"), Deadline())["data"]


def test_lists_and_scans_leave_them_out(cluster, space):
    lists = (
        cluster.answer(ListObjects("v1", "secrets"), Deadline()),
        cluster.answer(ApiCall(f"/api/v1/namespaces/{space}/secrets"), Deadline())["items"],
        [one for batch in existing_objects(cluster.api, [Target(kind="Secret")]) for one in batch.objects],
    )
    for found in lists:
        assert [one["metadata"]["name"] for one in found if one["metadata"]["namespace"] == space] == [
            "theirs"
        ]
