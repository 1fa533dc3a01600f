"""The one Celery task behind every job row."""

from portal.base.broker import celery_app
from portal.jobs.starting import TASK
from portal.scheduling.lanes import Lanes

_lanes = Lanes()


def run_job(job_id: int) -> None:
    _lanes.run(job_id)


celery_app().task(name=TASK)(run_job)
