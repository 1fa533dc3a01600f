"""A rule's `reportProperties` in its PolicyReports."""

from datetime import timedelta

import yaml

from portal.clusters.models import only_cluster
from portal.config import config
from portal.reports.making import render
from portal.reports.models import Report
from tests.portal.findings.rig import admit, policy, publish, settle
from tests.support.engine import pod


def test_each_result_has_the_fixed_properties_of_its_rule(log):
    document = policy()
    document["spec"]["rules"][0]["reportProperties"] = {"control": "CM-7", "who": "{{ request.name }}"}
    publish(document)
    for manifest in (pod("bad"), pod("good", labels={"team": "a"})):
        admit(log, manifest, ago=timedelta(seconds=5))
    settle(log)
    text = b"".join(render(only_cluster(), Report(kind="compliance", format="policyreport"), config.log))
    results = [one for report in yaml.safe_load_all(text) if report for one in report["results"]]
    assert {one["result"]: one["properties"] for one in results} == {
        "fail": {"control": "CM-7"},
        "pass": {"control": "CM-7"},
    }
