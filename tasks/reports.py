"""Make reports, start the scheduled ones, remove old ones, and keep PolicyReports in the cluster."""

from datetime import datetime

from django.utils import timezone

from admission.cluster.api import Api
from admission.values import JsonObject
from portal.cluster_policies.shadow import may_write
from portal.clusters.context import context_of
from portal.clusters.models import Cluster
from portal.config import config
from portal.jobs.handlers import Attempt, job
from portal.jobs.models import JobSchedule
from portal.reports import repeats, schedules, storing
from portal.reports.in_cluster import write_policy_reports
from portal.reports.making import cluster_name
from tasks.failures import failing_plainly

POLICY_REPORT_SECONDS = 30


def _name_of(attempt: Attempt) -> str:
    return cluster_name(attempt.cluster, config.findings.cluster_name)


@job(storing.REPORT_JOB, slow=True)
@failing_plainly()
def make(attempt: Attempt) -> JsonObject:
    return storing.make_report(attempt, _name_of(attempt), config.log)


@job(schedules.JOB, every=1, ready_at=lambda _: schedules.ready_at(), each_cluster=False)
def start_scheduled(_attempt: Attempt) -> JsonObject:
    return {"reports": [report.pk for report in schedules.start_due()]}


def _repeats_ready_at(cluster: Cluster) -> datetime | None:
    return timezone.now() if repeats.outdated(cluster) else None


@job(repeats.JOB, every=1, ready_at=_repeats_ready_at)
def repeat_outdated(attempt: Attempt) -> JsonObject:
    return {"reports": [report.pk for report in repeats.repeat_outdated(attempt.cluster)]}


@job("report-retention", every=3600, slow=True, each_cluster=False)
@failing_plainly()
def prune(_attempt: Attempt) -> JsonObject:
    return {"removed": storing.prune(config.findings.reports_keep)}


def _policy_report_period(_schedule: JobSchedule) -> float | None:
    return POLICY_REPORT_SECONDS if config.findings.policy_reports else None


@job("policy-reports", every=_policy_report_period, slow=True)
@failing_plainly()
def write_to_cluster(attempt: Attempt) -> JsonObject:
    context = context_of(attempt.cluster)
    if not config.findings.policy_reports or not may_write(context):
        return {}
    with Api(context.connection) as api:
        return write_policy_reports(attempt.cluster, api, _name_of(attempt))
