"""A loop that outlasts outages."""

import logging
import signal
import threading
from collections.abc import Callable

from django.db import Error, connection

from admission.base.errors import LookupFailed, PolicyError
from admission.registration.reconcile import UnsafeRegistration
from admission.releases.disk_copy import BadCopy

log = logging.getLogger(__name__)


def on_termination() -> threading.Event:
    stopped = threading.Event()
    # From a thread, since the handler may interrupt this one while it holds the event's lock.
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=stopped.set).start())
    return stopped


def repeat(what: str, step: Callable[[], object], seconds: float, stopped: threading.Event) -> None:
    """Calls `step` until stopped. A run of failures is logged when it starts and when it ends."""
    failure: type[Exception] | None = None
    while not stopped.is_set():
        try:
            step()
        except Exception as error:
            if type(error) is not failure:
                expected = isinstance(
                    error, Error | OSError | LookupFailed | PolicyError | BadCopy | UnsafeRegistration
                )
                log.error("%s fails, and keeps trying: %s", what, error, exc_info=not expected)
            failure = type(error)
            connection.close()
        else:
            if failure:
                log.warning("%s works again", what)
            failure = None
        stopped.wait(max(seconds, 0.5) if failure else seconds)
