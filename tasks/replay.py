"""The jobs of a replay."""

from collections.abc import Callable
from functools import partial

from admission.cluster.connection import Connection
from admission.spool.settings import MaskSettings
from portal.clusters.context import context_of
from portal.config import config
from portal.jobs.handlers import Attempt, job
from portal.replay import jobs
from tasks.failures import failing_plainly


def _run(work: Callable[[Attempt, Connection, MaskSettings], None], attempt: Attempt) -> None:
    with failing_plainly():
        work(attempt, context_of(attempt.cluster).connection, config.masks)


job(jobs.DIVIDE_JOB, slow=True)(partial(_run, jobs.divide))
job(jobs.PART_JOB, slow=True)(partial(_run, jobs.run_part))
