"""Make reports, start the scheduled ones, remove old ones, and keep PolicyReports in the cluster."""

from admission.cluster.api import Api
from admission.values import JsonObject
from portal.cluster_policies.shadow import may_write
from portal.config import config
from portal.findings.periods import period
from portal.jobs.handlers import Attempt, job
from portal.reports import schedules, storing
from portal.reports.in_cluster import write_policy_reports
from portal.reports.making import cluster_name
from tasks.failures import failing_plainly

POLICY_REPORT_SECONDS = 30


@job(storing.REPORT_JOB, slow=True)
@failing_plainly()
def make(attempt: Attempt) -> JsonObject:
    return storing.make_report(attempt)


@job("report-schedules", every=lambda: 1 if schedules.due() else None)
def start_scheduled(_attempt: Attempt) -> JsonObject:
    return {"reports": [report.pk for report in schedules.start_due()]}


@job("report-retention", every=3600, slow=True)
@failing_plainly()
def prune(_attempt: Attempt) -> JsonObject:
    return {"removed": storing.prune(config.findings.reports_keep)}


@job("policy-reports", every=period(lambda s: POLICY_REPORT_SECONDS if s.policy_reports else None), slow=True)
@failing_plainly()
def write_to_cluster(_attempt: Attempt) -> JsonObject:
    if not config.findings.policy_reports or not may_write():
        return {}
    with Api(config.connection) as api:
        return write_policy_reports(api, cluster_name())
