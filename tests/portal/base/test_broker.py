"""A job worker that loses the broker in the middle of a task."""

import sys

from celery import Celery

from devtools.process import Process, wait_until
from portal.base.broker import QUICK_QUEUE

WORKER = """
import pathlib, time, django
from portal.base.broker import QUICK_QUEUE, celery_app
django.setup()
from portal.processes import workers

@celery_app().task(name="hold")
def hold(path):
    (file := pathlib.Path(path)).touch()
    while file.exists():
        time.sleep(0.05)

workers._consume("quick", QUICK_QUEUE)
"""


def test_it_takes_tasks_again_although_it_could_not_acknowledge_the_last(redis, redis_server, tmp_path):
    def send(name):
        with Celery(broker=redis, set_as_current=False) as app:
            app.send_task("hold", args=[str(tmp_path / name)], queue=QUICK_QUEUE)

    def start_task(name):
        send(name)
        wait_until((tmp_path / name).exists, f"the {name} task")

    env = {"REDIS_URL": redis, "GATEHOUSE_DATA_DIR": str(tmp_path), "CELERY_SKIP_CHECKS": "1"}
    with Process([sys.executable, "-c", WORKER], tmp_path / "worker.log", env=env) as worker:
        start_task("first")
        send("one for another worker")
        with redis_server.client() as client:
            assert client.llen(QUICK_QUEUE) == 1
        redis_server.stop()
        try:
            (tmp_path / "first").unlink()
            worker.wait_ready(lambda: "Connection refused" in worker.output())
        finally:
            redis_server.start()
        start_task("second")
        (tmp_path / "second").unlink()
