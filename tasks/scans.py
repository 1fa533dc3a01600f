"""Scan the cluster, notice deletions between scans, and close and remove findings."""

from admission.values import JsonObject
from portal.clusters.context import context_of
from portal.config import config
from portal.findings import deletions, lifecycle, scanning
from portal.findings.models import DELETIONS_JOB, REMOVED_RULES_JOB, SCAN_JOB
from portal.jobs.handlers import Attempt, job
from portal.jobs.models import JobSchedule
from portal.jobs.schedules import wake
from tasks.failures import failing_plainly


def _is_scanned(schedule: JobSchedule) -> bool:
    return bool(config.findings.scan_every) and context_of(schedule.cluster).connection.has_cluster


def _scan_period(schedule: JobSchedule) -> float | None:
    usual = config.findings.scan_every.total_seconds()
    return scanning.scan_period(schedule, usual) if _is_scanned(schedule) else None


def _deletions_period(schedule: JobSchedule) -> float | None:
    return deletions.EVERY_SECONDS if _is_scanned(schedule) else None


@job(SCAN_JOB, every=_scan_period, slow=True)
@failing_plainly()
def scan(attempt: Attempt) -> JsonObject:
    result = scanning.run_scan(attempt, context_of(attempt.cluster), config.findings, config.masks)
    wake(attempt.cluster, "compare", "preflight")
    return result


@job(DELETIONS_JOB, every=_deletions_period, ready_at=deletions.ready_at, slow=True)
@failing_plainly()
def close_deleted(attempt: Attempt) -> JsonObject:
    context, after = context_of(attempt.cluster), attempt.state.get("after", "")
    deleted, attempt.state["after"] = deletions.close_deleted(context, after)
    return {"deleted": deleted}


@job(REMOVED_RULES_JOB)
def close_for_removed_rules(attempt: Attempt) -> JsonObject:
    return {"closed": lifecycle.close_for_removed_rules(attempt.cluster)}


@job("findings-retention", every=3600, slow=True)
def prune(attempt: Attempt) -> JsonObject:
    return {"removed": lifecycle.prune(attempt.cluster)}
