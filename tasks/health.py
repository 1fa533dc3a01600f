"""The sign of life that the checks of health wait for."""

from portal.jobs.handlers import Attempt, job
from portal.registration.silences import clusters_with_silences, note_silences

HEARTBEAT_SECONDS = 15


@job("heartbeat", every=HEARTBEAT_SECONDS, each_cluster=False)
def beat(_attempt: Attempt) -> None:
    for cluster in clusters_with_silences():
        note_silences(cluster)
