"""The worker's entry: `celery -A tasks.app worker`. Each module of this package adds its tasks."""

import pkgutil

import tasks
from portal.base.broker import celery_app

app = celery_app()
app.conf.imports = [f"tasks.{module.name}" for module in pkgutil.iter_modules(tasks.__path__)]
