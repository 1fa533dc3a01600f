"""Define a job, and what its function is given. It must be safe to run twice."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from admission.values import JsonObject
from portal.jobs.models import Job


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
