"""The one Celery task behind every job row."""

from portal.base.broker import celery_app
from portal.jobs.starting import TASK
from portal.scheduling import runner

celery_app().task(name=TASK)(runner.run_job)
