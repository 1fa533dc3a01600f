"""Run one job, and note how it ends."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import DatabaseError, connection, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from admission.values import JsonObject
from portal.jobs.handlers import HANDLERS, Attempt, JobFailed, Superseded
from portal.jobs.models import Job, JobSchedule
from portal.registration.cluster_identity import OtherCluster
from portal.scheduling import preconditions

HEARTBEAT_SECONDS = 3

log = logging.getLogger(__name__)


def run_job(job_id: int, *, in_foreground: bool = False) -> None:
    """Does nothing unless the job is waiting, so a message may arrive twice."""
    waiting = Job.objects.filter(pk=job_id, state=Job.State.QUEUED)
    if (job := waiting.select_related("cluster").first()) is None:
        return
    obstacle = preconditions.obstacle(job.cluster, job.name)
    if isinstance(obstacle, OtherCluster) and not in_foreground:
        return  # it is sent again, to a worker of the right cluster
    if not waiting.update(state=Job.State.RUNNING, attempts=F("attempts") + 1, touched_at=timezone.now()):
        return
    attempt = Attempt(Job.objects.select_related("cluster").get(pk=job_id))
    try:
        if obstacle:
            raise JobFailed(str(obstacle))
        with _heartbeat(attempt):
            result = HANDLERS[job.name].function(attempt) or {}
    except Superseded:
        return
    except JobFailed as error:
        finish(job, attempt.row(), error=str(error))
    except DatabaseError:
        log.exception("The job %s lost the database, and will be tried again", job)
    except Exception as error:
        log.exception("The job %s crashed", job)
        finish(job, attempt.row(), error=f"crashed with {type(error).__name__}: {error}")
    else:
        finish(job, attempt.row(), result=result, state=attempt.state)


@transaction.atomic
def finish(
    job: Job,
    row: QuerySet[Job],
    *,
    error: str = "",
    result: JsonObject | None = None,
    state: JsonObject | None = None,
) -> None:
    """Without a result it has failed. Nothing happens unless `row` still finds the job."""
    end = Job.State.FAILED if result is None else Job.State.DONE
    if not row.update(state=end, error=error, result=result or {}, finished_at=timezone.now()):
        return
    if job.name in HANDLERS and HANDLERS[job.name].every:
        run = {"last_run_at": job.created_at, "failed": result is None}
        run |= {} if state is None else {"state": state}
        JobSchedule.objects.update_or_create(
            run | {"wakes": F("wakes") + 1}, run, cluster_id=job.cluster_id, name=job.name
        )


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
