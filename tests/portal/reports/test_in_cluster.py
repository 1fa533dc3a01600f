"""PolicyReports on a real apiserver."""

from datetime import timedelta

import pytest

from portal.clusters.models import only_cluster
from portal.config import config
from portal.reports.in_cluster import LEFT_OUT
from portal.reports.making import render
from portal.reports.models import Kind, Report
from tests.portal.findings.rig import admit, exception, policy, publish, run, settle
from tests.portal.reports.crds import install_report_crds
from tests.support.engine import pod

OURS = "/apis/wgpolicyk8s.io/v1alpha2/{}?labelSelector=app.kubernetes.io/managed-by=gatehouse"
EARLIER = timedelta(seconds=5)


@pytest.fixture(scope="module")
def plane(control_plane):
    install_report_crds(control_plane)
    for name in ("reports-large", "reports-small"):
        control_plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
    return control_plane


@pytest.fixture
def world(log):
    unscored = policy("zone", "Node", severity="Severe")
    unscored["metadata"]["annotations"]["policies.kyverno.io/scored"] = "false"
    publish(policy(severity="high", message="<&>" * 300), unscored, exception(names=["no"]))
    for number in range(60):
        admit(log, pod(f"web-{number}", "reports-large"), ago=EARLIER)
    for manifest in (pod("no", "reports-small"), pod("1e3", "reports-small", labels={"team": "a"})):
        admit(log, manifest, ago=EARLIER)
    admit(log, {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node"}}, ago=EARLIER)
    settle(log)
    return log


def test_kubectl_applies_every_kind_of_report(plane, world):
    text = b"".join(
        piece
        for kind in Kind.values
        for piece in render(only_cluster(), Report(kind=kind, format="policyreport"), config.log)
    )
    applied = plane.kubectl("apply", "--validate=strict", "-f", "-", input=text.decode())
    assert (applied.stderr, applied.stdout.count("gatehouse-compliance-2 created")) == ("", 1)
    wrong = text.decode().replace("severity: high", "severity: severe")
    assert "Unsupported value" in plane.kubectl("apply", "--dry-run=server", "-f", "-", input=wrong).stderr


def test_each_namespace_gets_one_bounded_report(plane, world, monkeypatch):
    def stored(resource="policyreports"):
        items = plane.request("GET", OURS.format(resource)).body["items"]
        return {item["metadata"].get("namespace"): item for item in items}

    monkeypatch.setenv("GATEHOUSE_KUBECONFIG", str(plane.kubeconfig))
    assert (run("policy-reports").result, stored()) == ({}, {})
    monkeypatch.setenv("GATEHOUSE_POLICY_REPORTS", "true")
    admit(world, pod("web", "never-made"))
    settle(world)
    assert [run("policy-reports").result["written"] for _ in range(2)] == [3, 0]
    large, small = stored().values()
    left_out = int(large["metadata"]["annotations"][LEFT_OUT])
    assert (large["summary"]["fail"], len(large["results"]) + left_out, left_out > 0) == (60, 60, True)
    assert [(r["result"], r["resources"][0]["name"]) for r in small["results"]] == [("pass", "1e3")]
    assert stored("clusterpolicyreports")[None]["summary"]["warn"] == 1
    admit(world, pod("1e3", "reports-small"), operation="DELETE")
    settle(world)
    assert (run("policy-reports").result, list(stored())) == ({"written": 0, "deleted": 1}, ["reports-large"])
    monkeypatch.setenv("GATEHOUSE_KUBECONFIG", str(plane.dev_kubeconfig))
    assert "answered 403" in run("policy-reports").error
