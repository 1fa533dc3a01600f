"""The job that watches a cluster while its stage of a roll-out soaks."""

from portal.config import config
from portal.jobs.handlers import Attempt, job
from portal.rollouts import watching
from portal.store.rollouts import WATCH_JOB
from tasks.failures import failing_plainly


@job(
    WATCH_JOB,
    every=lambda schedule: watching.EVERY_SECONDS if watching.watched(schedule.cluster) else None,
    slow=True,
)
@failing_plainly()
def watch(attempt: Attempt) -> None:
    watching.watch(attempt.cluster, config.masks, attempt.touch)
