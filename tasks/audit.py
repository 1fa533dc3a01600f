"""The jobs that follow stored decisions. Each starts whenever its table holds work."""

import time
from collections.abc import Callable
from contextlib import closing

from admission.cluster.live import open_cluster
from admission.values import JsonObject
from portal.config import config
from portal.findings.late_audits import Auditor
from portal.findings.models import Backlog, Deferred
from portal.findings.new_decisions import Follower
from portal.jobs.handlers import Attempt, job
from tasks.failures import failing_plainly

TURN_SECONDS = 3
"""They share their queue with storing, which must not wait long."""


@job("findings", every=lambda: 1 if Backlog.objects.exists() else None)
@failing_plainly()
def follow(attempt: Attempt) -> JsonObject:
    return _take_turn(attempt, Follower().take_page)


@job("audit", every=lambda: 1 if Deferred.objects.exists() else None)
@failing_plainly()
def audit(attempt: Attempt) -> JsonObject:
    with closing(open_cluster(config.connection)) as cluster:
        return _take_turn(attempt, Auditor(cluster).take_one)


def _take_turn(attempt: Attempt, step: Callable[[], int | None]) -> JsonObject:
    end, total = time.monotonic() + TURN_SECONDS, 0
    while time.monotonic() < end and (done := step()) is not None:
        total += done
    attempt.progress(total, total)
    return {"decisions": total}
