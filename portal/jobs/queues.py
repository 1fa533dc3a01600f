"""Tables of small pieces of work, which would be too many for a job each. One job empties each table."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from django.db.models import Min, QuerySet
from django.utils import timezone

from portal.clusters.models import Cluster
from portal.jobs.models import QueueItem
from portal.jobs.schedules import wake

TURN_SECONDS = 3.0
"""Their jobs share the quick workers with storing, which must not wait long."""

Item = TypeVar("Item", bound=QueueItem)


@dataclass(frozen=True)
class Queue(Generic[Item]):
    model: type[Item]
    job: str
    order: tuple[str, ...] = ("pk",)
    due_field: str = ""
    """Where an item says when it may be tried, or None for never. Without one, all may be tried at once."""

    def of(self, cluster: Cluster) -> QuerySet[Item]:
        return self.model._default_manager.filter(cluster=cluster)

    def add(self, cluster: Cluster, items: Iterable[Item]) -> None:
        """Leaves out an item that is there already."""
        new = list(items)
        for item in new:
            item.cluster = cluster
        if new:
            self.model._default_manager.bulk_create(new, ignore_conflicts=True)
            wake(cluster, self.job)

    def ready_at(self, cluster: Cluster) -> datetime | None:
        if not self.due_field:
            return timezone.now() if self.of(cluster).exists() else None
        first: datetime | None = self.of(cluster).aggregate(first=Min(self.due_field))["first"]
        return first

    def turn(self, cluster: Cluster) -> Iterator[Item]:
        """The items that are due, for one run of the job. The caller removes or postpones each."""
        end = time.monotonic() + TURN_SECONDS
        while time.monotonic() < end:
            due = {f"{self.due_field}__lte": timezone.now()} if self.due_field else {}
            if (item := self.of(cluster).filter(**due).order_by(*self.order).first()) is None:
                return
            yield item
