"""The jobs of a replay."""

from collections.abc import Callable
from functools import partial

from admission.errors import Invalid, LookupFailed, PolicyError
from portal.jobs.runner import Attempt, JobFailed, job
from portal.replay import jobs


def _run(work: Callable[[Attempt], None], attempt: Attempt) -> None:
    try:
        work(attempt)
    except (Invalid, PolicyError, LookupFailed) as error:
        raise JobFailed(str(error)) from None


job(jobs.DIVIDE_JOB, slow=True)(partial(_run, jobs.divide))
job(jobs.PART_JOB, slow=True)(partial(_run, jobs.run_part))
