"""A constraint's findings in reports, and each of its violations in an audit."""

import pytest

from admission.documents.identity import Identity
from portal.cluster_policies.audits import objections_to
from portal.clusters.models import only_cluster
from portal.config import config
from portal.reports.making import render
from portal.reports.models import Report
from tests.admission.policies.gatekeeper.rig import PODS, constraint, template
from tests.portal.findings.rig import admit, publish, settle
from tests.support.engine import pod

TWO = 'violation[{"msg": m}] { m := ["one; and more", "two"][_] }'


@pytest.fixture
def found(log):
    publish(template(TWO), constraint("doubled", match=PODS, enforcementAction="dryrun"))
    admit(log, pod())
    settle(log)


def test_they_are_in_the_reports_and_counted_one_by_one(found):
    for kind in ("compliance", "evidence"):
        report = Report(kind=kind, format="jsonl", cluster="prod")
        assert b"doubled" in b"".join(render(only_cluster(), report, config.log))
    policy = Identity("constraints.gatekeeper.sh", "Check", "", "doubled").full
    assert [one.message for one in objections_to(only_cluster().pk, policy)] == ["one; and more", "two"]


def test_redacted_violations_are_counted_one_by_one(log):
    each = 'violation[{"msg": m}] { m := input.review.object.spec.containers[_].env[_].value }'
    publish(template(each), constraint("told", match=PODS, enforcementAction="dryrun"))
    env = [{"name": "DB_PASSWORD", "value": "hunter2"}, {"name": "API_KEY", "value": "hunter3"}]
    admit(log, pod(spec={"containers": [{"name": "app", "image": "app", "env": env}]}))
    settle(log)
    policy = Identity("constraints.gatekeeper.sh", "Check", "", "told").full
    assert ["hunter" in one.message for one in objections_to(only_cluster().pk, policy)] == [False, False]
