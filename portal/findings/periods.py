"""How often the jobs of scans, Events and reports run."""

from collections.abc import Callable

from admission.base.errors import PolicyError
from portal.config import config
from portal.config.sections import FindingSettings

RETRY_SECONDS = 60


def period(choose: Callable[[FindingSettings], float | None]) -> Callable[[], float | None]:
    """A job's `every`. A mistyped variable must not stop the scheduler: the job runs, and fails on it."""

    def every() -> float | None:
        try:
            return choose(config.findings)
        except PolicyError:
            return RETRY_SECONDS

    return every
