"""The jobs that watch a cluster while its stage of a roll-out soaks."""

from portal.config import config
from portal.jobs.handlers import Attempt, job
from portal.rollouts import watching
from portal.store.rollouts import WATCH_JOB
from tasks.failures import failing_plainly


@job(WATCH_JOB, every=lambda schedule: watching.seconds_between_looks(schedule.cluster))
@failing_plainly()
def watch(attempt: Attempt) -> None:
    watching.watch(attempt.cluster, config.masks, attempt.touch)


@job(watching.FORECAST_JOB, slow=True)
@failing_plainly()
def forecast(attempt: Attempt) -> None:
    watching.watch(attempt.cluster, config.masks, attempt.touch, patient=True)
