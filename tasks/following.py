"""The jobs that follow the cluster's policies, and compare findings with Kyverno's."""

from admission.cluster.api import Api
from admission.values import JsonObject
from portal.cluster_policies import kyverno_comparison, polling, readiness
from portal.cluster_policies.models import Comparison, Progress
from portal.cluster_policies.shadow import claim_shadow
from portal.config import config
from portal.findings.scanning import last_scan
from portal.jobs.handlers import Attempt, JobFailed, job
from portal.jobs.models import Job
from portal.store.releases import live_number
from tasks.failures import failing_plainly

FOLLOW_SECONDS = 2
SETTLE_SECONDS = 1
COMPARE_SECONDS = 60
RECHECK_SECONDS = 10
IDLE_SHARE = 5
"""The job rests this many times as long as it read, so that a large cluster is asked less often."""


def _follow_period() -> float | None:
    if not config.connection.has_cluster:
        return None
    if (progress := Progress.objects.first()) is None:
        return SETTLE_SECONDS if config.registration.follows else None
    return SETTLE_SECONDS if progress.changing_since else max(FOLLOW_SECONDS, IDLE_SHARE * progress.seconds)


def _compare_period() -> float | None:
    """Only once the live release has been scanned, or its findings would be missing."""
    if not config.registration.shadow or (scan := last_scan()) is None:
        return None
    if scan.result.get("release") != live_number():
        return None
    compared = Job.objects.filter(name="compare", created_at__gt=scan.finished_at).exists()
    return COMPARE_SECONDS if compared else SETTLE_SECONDS


def _recheck_period() -> float | None:
    return RECHECK_SECONDS if config.connection.has_cluster and readiness.is_due() else None


@job("follow", every=_follow_period)
def follow(_attempt: Attempt) -> JsonObject:
    options = config.registration
    if not claim_shadow(options.shadow):
        return {"state": "left to a newer worker"}
    if not options.shadow and Comparison.objects.exists():
        kyverno_comparison.forget_comparison()
    if not options.follows:
        polling.stop_following()
    elif trouble := polling.follow(config.connection, options).trouble:
        raise JobFailed(trouble)
    return {"release": live_number()}


@job("compare", every=_compare_period, slow=True)
@failing_plainly()
def compare(_attempt: Attempt) -> JsonObject:
    with Api(config.connection) as api:
        comparison = kyverno_comparison.compare(api)
    return {"agreed": comparison.agreed, "differed": comparison.differed}


@job("recheck", every=_recheck_period, slow=True)
@failing_plainly()
def recheck(_attempt: Attempt) -> JsonObject:
    readiness.recheck(config.connection)
    return {"release": live_number()}
