"""Decisions that reach the database long after the time that they carry.

Their host's clock was behind, or they waited in a spool. Either way their retention counts from the arrival.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from uuid import UUID

from admission.spool.record import Summary, id_time
from portal.clusters.models import Cluster
from portal.jobs.clock import expected_now
from portal.log.ids import first_id_at, from_milliseconds
from portal.log.models import LateHour
from portal.log.rollups import HOUR_MILLISECONDS

USUAL_DELAY = timedelta(minutes=10)


def note_late(cluster: Cluster, summaries: Iterable[Summary], now: datetime) -> None:
    now = max(now, expected_now())  # this host's clock may be the one that is behind
    in_time = first_id_at(now - USUAL_DELAY).hex
    hours = {id_time(one.id) // HOUR_MILLISECONDS for one in summaries if one.id < in_time}
    LateHour.objects.bulk_create(
        (
            LateHour(cluster=cluster, hour=from_milliseconds(n * HOUR_MILLISECONDS), arrived_at=now)
            for n in hours
        ),
        update_conflicts=True,
        unique_fields=("cluster", "hour"),
        update_fields=("arrived_at",),
    )


def spans_stored_before(cluster: Cluster, time: datetime) -> Iterator[tuple[UUID, UUID]]:
    """The ranges of ids in which every decision had arrived by this time. The ends are exclusive."""
    late = LateHour.objects.filter(cluster=cluster, hour__lt=time, arrived_at__gte=time)
    start = UUID(int=0)
    for hour in late.order_by("hour").values_list("hour", flat=True):
        yield start, first_id_at(hour)
        start = first_id_at(hour + timedelta(hours=1))
    yield start, first_id_at(time)
