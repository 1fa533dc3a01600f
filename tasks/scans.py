"""Scan the cluster, notice deletions between scans, and remove findings that closed long ago."""

from admission.values import JsonObject
from portal.findings import deletions, lifecycle, scanning
from portal.findings.models import SCAN_JOB
from portal.findings.periods import period
from portal.jobs.handlers import Attempt, job
from tasks.failures import failing_plainly


@job(SCAN_JOB, every=period(scanning.scan_period), slow=True)
@failing_plainly()
def scan(attempt: Attempt) -> JsonObject:
    return scanning.run_scan(attempt)


@job(deletions.JOB, every=period(deletions.check_period), slow=True)
@failing_plainly()
def close_deleted(_attempt: Attempt) -> JsonObject:
    return deletions.close_deleted()


@job("findings-retention", every=3600, slow=True)
def prune(_attempt: Attempt) -> JsonObject:
    return {"removed": lifecycle.prune()}
