"""Start a job by name, and run one. A handler must be safe to run twice."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from django.db import DatabaseError, connection, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from admission.values import JsonObject
from portal.base import broker
from portal.jobs.models import Job
from portal.registration.cluster_identity import OtherCluster
from portal.scheduling import preconditions

TASK = "gatehouse.job"
HEARTBEAT_SECONDS = 3

log = logging.getLogger(__name__)


class JobFailed(Exception):
    """An expected failure. Its text is shown to users, and no traceback is logged."""


class Superseded(Exception):
    """This attempt was taken for dead, and another has the job."""


class Attempt:
    """What a handler gets: the job's row, and a way to note progress."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def progress(self, done: int, total: int | None = None, checkpoint: JsonObject | None = None) -> None:
        self.touch(done=done, total=total, **({} if checkpoint is None else {"checkpoint": checkpoint}))

    def touch(self, **changes: Any) -> None:
        """Inside a transaction it locks the row, so no other attempt can take the job before the commit."""
        if not self.row().update(touched_at=timezone.now(), **changes):
            raise Superseded

    def row(self) -> QuerySet[Job]:
        """The row, as long as it is still this attempt's."""
        return Job.objects.filter(pk=self.job.pk, state=Job.State.RUNNING, attempts=self.job.attempts)


Function = Callable[[Attempt], JsonObject | None]


@dataclass(frozen=True)
class Handler:
    function: Function
    every: Callable[[], float | None]
    slow: bool


HANDLERS: dict[str, Handler] = {}


def job(
    name: str, *, every: float | Callable[[], float | None] | None = None, slow: bool = False
) -> Callable[[Function], Function]:
    """Defines a job in `tasks`. With `every`, in seconds, it also starts by itself."""

    def define(function: Function) -> Function:
        HANDLERS[name] = Handler(function, every if callable(every) else lambda: every, slow)
        return function

    return define


def start_job(
    name: str,
    arguments: JsonObject | None = None,
    *,
    by: str = "",
    slow: bool = False,
    periodic: bool = False,
) -> Job:
    """The same job, if it is still waiting, serves for both. The message goes out after the commit."""
    with transaction.atomic():
        waiting = Job.objects.select_for_update().filter(name=name, state=Job.State.QUEUED, attempts=0)
        for other in waiting.filter(requested_by=by):
            if other.arguments == (arguments or {}):
                return other
        new = Job.objects.create(
            name=name, arguments=arguments or {}, requested_by=by, slow=slow, periodic=periodic
        )
        transaction.on_commit(lambda: send_job(new))
    return new


def send_job(job: Job) -> None:
    try:
        broker.send(TASK, job.pk, slow=job.slow)
    except Exception as error:
        log.warning("The job %s waits for the broker, and will be sent again: %s", job, error)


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
