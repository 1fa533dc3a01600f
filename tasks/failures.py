"""The failures that a job expects."""

from collections.abc import Iterator
from contextlib import contextmanager

from admission.base.errors import Invalid, LookupFailed, PolicyError
from portal.jobs.handlers import JobFailed


@contextmanager
def failing_plainly() -> Iterator[None]:
    """A bad setting or an absent cluster ends the job with its message, and is no crash."""
    try:
        yield
    except (Invalid, PolicyError, LookupFailed) as error:
        raise JobFailed(str(error)) from None
