"""Run one job, and note how it ends."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.db import DatabaseError, connection
from django.db.models import F
from django.utils import timezone

from portal.jobs.handlers import HANDLERS, Attempt, JobFailed, Superseded
from portal.jobs.models import Job
from portal.registration.cluster_identity import OtherCluster
from portal.scheduling import preconditions

HEARTBEAT_SECONDS = 3

log = logging.getLogger(__name__)


def run_job(job_id: int, *, in_foreground: bool = False) -> None:
    """Does nothing unless the job is waiting, so a message may arrive twice."""
    waiting = Job.objects.filter(pk=job_id, state=Job.State.QUEUED)
    if (name := waiting.values_list("name", flat=True).first()) is None:
        return
    obstacle = preconditions.obstacle(name)
    if isinstance(obstacle, OtherCluster) and not in_foreground:
        return  # it is sent again, to a worker of the right cluster
    if not waiting.update(state=Job.State.RUNNING, attempts=F("attempts") + 1, touched_at=timezone.now()):
        return
    attempt = Attempt(Job.objects.get(pk=job_id))
    end: dict[str, Any]
    try:
        if obstacle:
            raise JobFailed(str(obstacle))
        with _heartbeat(attempt):
            end = {"state": Job.State.DONE, "result": HANDLERS[attempt.job.name].function(attempt) or {}}
    except Superseded:
        return
    except JobFailed as error:
        end = {"state": Job.State.FAILED, "error": str(error)}
    except DatabaseError:
        log.exception("The job %s lost the database, and will be tried again", attempt.job)
        return
    except Exception as error:
        log.exception("The job %s crashed", attempt.job)
        end = {"state": Job.State.FAILED, "error": f"crashed with {type(error).__name__}: {error}"}
    attempt.row().update(finished_at=timezone.now(), **end)


@contextmanager
def _heartbeat(attempt: Attempt) -> Iterator[None]:
    stopped = threading.Event()

    def beat() -> None:
        while not stopped.wait(HEARTBEAT_SECONDS):
            with suppress(DatabaseError):
                attempt.row().update(touched_at=timezone.now())
            connection.close()

    threading.Thread(target=beat, name="heartbeat", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
