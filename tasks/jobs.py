"""The one Celery task behind every job row."""

from portal.base.broker import celery_app
from portal.scheduling import runner

celery_app().task(name=runner.TASK)(runner.run_job)
