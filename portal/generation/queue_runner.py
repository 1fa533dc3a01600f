"""Work through the queue. One job does so at a time, in slices, since it shares its workers with the log."""

import logging
from datetime import timedelta

from django.db import DatabaseError
from django.utils import timezone

from admission.base.crash_log import log_crash
from admission.base.errors import LookupFailed, suggest
from portal.base.nul import without_nul
from portal.generation.handlers import HANDLERS, NotYet
from portal.generation.models import WORK, Work
from portal.generation.session import Failure, Hopeless, Session
from portal.jobs.handlers import Superseded

MAX_ATTEMPTS = 12
MAX_DELAY_SECONDS = 300
PATIENCE = timedelta(seconds=60)
"""The apiserver gives up on a request after that, so what has not landed by then never will."""
MAX_ERROR_LENGTH = 4000

log = logging.getLogger(__name__)


def run_slice(session: Session) -> int:
    """Gives the number of rows that it tried."""
    count = 0
    for work in WORK.turn(session.cluster):
        session.alive()
        _run(session, work)
        count += 1
    return count


def _run(session: Session, work: Work) -> None:
    row, now = Work.objects.filter(pk=work.pk), timezone.now()
    try:
        if work.kind not in HANDLERS:
            raise Hopeless(f"there is no effect of the kind {work.kind!r}; {suggest(work.kind, HANDLERS)}")
        HANDLERS[work.kind](session, work)
    except NotYet:
        if (age := now - work.created_at) < PATIENCE:
            row.update(due_at=now + max(age / 2, timedelta(seconds=0.5)))
        else:
            row.delete()
    except (Failure, LookupFailed) as error:
        own_part = error.own_part if isinstance(error, Failure) else ""
        _note(work, str(error), own_part, final=isinstance(error, Hopeless))
    except (DatabaseError, Superseded):
        raise
    except Exception as error:
        log_crash(log, f"The work of {work.step!r}", error)
        _note(work, f"crashed with {type(error).__name__}; see the worker's log", "", final=False)
    else:
        row.delete()


def _note(work: Work, error: str, own_part: str, final: bool) -> None:
    attempts = work.attempts + 1
    delay = timedelta(seconds=min(2**work.attempts, MAX_DELAY_SECONDS))
    due_at = None if final or attempts >= MAX_ATTEMPTS else timezone.now() + delay
    error, own_part = (without_nul(text)[:MAX_ERROR_LENGTH] for text in (error, own_part))
    Work.objects.filter(pk=work.pk).update(attempts=attempts, error=error, own_error=own_part, due_at=due_at)
    if due_at is None:
        log.warning("Gave up on %r for %r: %r", work.step, work.subject, error)
