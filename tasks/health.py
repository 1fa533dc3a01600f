"""The sign of life that the checks of health wait for."""

from portal.jobs.handlers import Attempt, job
from portal.registration.silences import note_silences

HEARTBEAT_SECONDS = 15


@job("heartbeat", every=HEARTBEAT_SECONDS)
def beat(attempt: Attempt) -> None:
    note_silences(attempt.cluster)
