"""Listing what exists, on a real apiserver."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest

from admission.cluster import api as api_module
from admission.cluster.api import Api
from admission.cluster.connection import Connection
from admission.releases.existing_objects import existing_objects, targets_of
from admission.targets import Target
from devtools.credentials import write_credentials
from tests.support.engine import chain, release_of
from tests.support.loopback import serving


@pytest.fixture
def listed(control_plane, space):
    def batches(*targets, kubeconfig=control_plane.kubeconfig, **options):
        with Api(Connection(kubeconfig)) as api:
            return list(existing_objects(api, targets, namespace=space, **options))

    return batches


def titles(batches):
    return [f"{obj['kind']}/{obj['metadata']['name']}" for batch in batches for obj in batch.objects]


def test_a_scan_can_go_on_after_any_page(listed, create, space):
    for resource, names in {"configmaps": "abcde", "secrets": "fg", "serviceaccounts": "h"}.items():
        for name in names:
            create(f"/api/v1/namespaces/{space}/{resource}", name)
    targets = Target(kind="ConfigMap"), Target("", resource="secrets"), Target(kind="Pod", subresource="exec")
    batches = listed(*targets, page_size=2)
    assert [len(batch.objects) for batch in batches] == [2, 2, 1, 2]
    assert titles(batches) == [*(f"ConfigMap/{name}" for name in "abcde"), "Secret/f", "Secret/g"]
    for index, batch in enumerate(batches):
        assert titles(listed(*targets, resume=batch.token)) == titles(batches[index + 1 :])


def test_pages_shrink_to_the_size_limit(listed, create, space, monkeypatch):
    for name in "abc":
        create(f"/api/v1/namespaces/{space}/configmaps", name, data={"k": "x" * 5000})
    monkeypatch.setattr(api_module, "MAX_LIST_BYTES", 8000)
    assert [len(batch.objects) for batch in listed(Target(kind="ConfigMap"))] == [1, 1, 1]


def test_each_resource_is_listed_in_one_version(listed):
    def versions(*targets):
        return [batch.resource.api_version for batch in listed(*targets)]

    assert versions(Target(kind="HorizontalPodAutoscaler")) == ["autoscaling/v2"]
    assert versions(Target(version="v1", kind="HorizontalPodAutoscaler", equivalent=True)) == [
        "autoscaling/v1"
    ]
    assert versions(Target(kind="Event")) == ["v1"]
    assert versions(*targets_of(release_of(chain({"plugin": "DenyIngresses"})))) == ["networking.k8s.io/v1"]


def test_a_resource_that_cannot_be_listed_hides_no_other(listed, control_plane):
    batches = listed(Target(kind="ConfigMap"), Target(kind="Secret"), kubeconfig=control_plane.dev_kubeconfig)
    assert [(b.resource.kind, "is forbidden" in b.error) for b in batches] == [
        ("ConfigMap", True),
        ("Secret", True),
    ]


def test_an_expired_position_goes_on_from_the_one_offered(tmp_path):
    pods = {"resource": "pods", "responseKind": {"kind": "Pod"}, "scope": "Namespaced", "verbs": ["list"]}
    core = {"versions": [{"version": "v1", "resources": [pods]}]}
    replies = {
        "/api": (200, {"kind": "APIGroupDiscoveryList", "items": [core]}),
        "/apis": (200, {"kind": "APIGroupDiscoveryList"}),
        "old": (410, {"kind": "Status", "metadata": {"continue": "fresh"}}),
        "fresh": (200, {"kind": "PodList", "items": [{"metadata": {"name": "b"}}]}),
    }

    def apiserver(call):
        status, body = replies[parse_qs(urlsplit(call.path).query).get("continue", [call.path])[0]]
        call.reply(status, json.dumps(body).encode())

    with serving(apiserver) as server:
        write_credentials(tmp_path, server.url)
        with Api(Connection(tmp_path / "admin.kubeconfig")) as api:
            assert titles(existing_objects(api, [Target(kind="Pod")], resume="/pods old")) == ["Pod/b"]
