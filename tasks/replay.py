"""The jobs of a replay."""

from collections.abc import Callable
from functools import partial

from portal.jobs.handlers import Attempt, job
from portal.replay import jobs
from tasks.failures import failing_plainly


def _run(work: Callable[[Attempt], None], attempt: Attempt) -> None:
    with failing_plainly():
        work(attempt)


job(jobs.DIVIDE_JOB, slow=True)(partial(_run, jobs.divide))
job(jobs.PART_JOB, slow=True)(partial(_run, jobs.run_part))
