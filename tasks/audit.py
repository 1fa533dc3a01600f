"""The jobs that follow stored decisions. Each starts whenever its table holds work."""

from contextlib import closing

from admission.cluster.live import open_cluster
from admission.values import JsonObject
from portal.clusters.context import context_of
from portal.config import config
from portal.findings.late_audits import Auditor
from portal.findings.models import BACKLOG, DEFERRED
from portal.findings.new_decisions import Follower
from portal.jobs.handlers import Attempt, job
from tasks.failures import failing_plainly


@job(BACKLOG.job, every=1, ready_at=BACKLOG.ready_at)
@failing_plainly()
def follow(attempt: Attempt) -> JsonObject:
    follower = Follower(context_of(attempt.cluster), config.masks)
    return _counted(attempt, sum(map(follower.take, BACKLOG.turn(attempt.cluster))))


@job(DEFERRED.job, every=1, ready_at=DEFERRED.ready_at)
@failing_plainly()
def audit(attempt: Attempt) -> JsonObject:
    context, total = context_of(attempt.cluster), 0
    with closing(open_cluster(context.connection)) as live:
        auditor = Auditor(Follower(context, config.masks), live)
        for waiting in DEFERRED.turn(attempt.cluster):
            auditor.take(waiting)
            total += 1
    return _counted(attempt, total)


def _counted(attempt: Attempt, total: int) -> JsonObject:
    attempt.progress(total, total)
    return {"decisions": total}
