"""On a real apiserver, with an account that has no rights: each plugin says what it may not read."""

from contextlib import closing
from dataclasses import replace

import pytest

from admission.cluster.connection import Connection
from admission.cluster.live import open_cluster
from admission.engine.reply import response
from tests.admission.plugins.all_tables import TABLES
from tests.portal.ui.rig import draft, review, text_of
from tests.support.engine import chain

FIRST_READ = {  # plugin: (one of its examples, the verb and the resource that it cannot do without)
    "DefaultStorageClass": ("one default", "list", "storageclasses"),
    "DenyEscalatingExec": ("plain", "get", "pods"),
    "DenyExecOnPrivileged": ("host namespaces", "get", "pods"),
    "Initializers": ("by right", "create", "subjectaccessreviews"),
    "LimitRanger": ("defaults", "list", "limitranges"),
    "NamespaceAutoProvision": ("it exists", "get", "namespaces"),
    "NamespaceExists": ("exists", "get", "namespaces"),
    "NamespaceLifecycle": ("active", "get", "namespaces"),
    "NodeRestriction": ("mirror pod", "get", "nodes"),
    "OwnerReferencesPermissionEnforcement": ("add an owner", "create", "subjectaccessreviews"),
    "PersistentVolumeClaimResize": ("grows", "get", "storageclasses"),
    "PodNodeSelector": ("cluster default", "get", "namespaces"),
    "PodPreset": ("shared", "get", "namespaces"),
    "PodSecurity": ("good pod", "get", "namespaces"),
    "PodSecurityPolicy": ("by RBAC", "create", "subjectaccessreviews"),
    "PodTolerationRestriction": ("defaults", "get", "namespaces"),
    "Priority": ("no class", "list", "priorityclasses"),
    "ResourceQuota": ("no quota", "list", "resourcequotas"),
    "ServiceAccount": ("default account", "get", "serviceaccounts"),
}


@pytest.mark.parametrize("name", FIRST_READ)
def test_the_error_names_the_permission(control_plane, name):
    title, verb, resource = FIRST_READ[name]
    with closing(open_cluster(Connection(control_plane.dev_kubeconfig))) as cluster:
        example = replace(TABLES[name][title], cluster=cluster)
        first = example.mutated(name)
        status = response(example.validated(name) if first.allowed else first)["status"]
    assert status["code"] == 500
    assert status["message"].startswith(f"[{name}] could not be checked: ")
    assert f'cannot {verb} resource "{resource}"' in status["message"]


def test_the_portal_names_it_before_publishing(control_plane, admin_client, monkeypatch):
    steps = ({"plugin": name, "config": TABLES[name][row[0]].config} for name, row in FIRST_READ.items())
    draft(chain(*sorted(steps, key=lambda step: step["plugin"] == "ResourceQuota")))
    monkeypatch.setenv("GATEHOUSE_KUBECONFIG", str(control_plane.dev_kubeconfig))
    page = text_of(review(admin_client))
    told = (
        f"{name}: Gatehouse may not {verb} {resource}" for name, (_, verb, resource) in FIRST_READ.items()
    )
    assert [text for text in told if text not in page] == []
