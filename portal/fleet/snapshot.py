"""What the portal answers agents from. It is read once a second, however many of them call."""

import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from django.db import OperationalError
from django.utils import timezone

from portal.clusters.agents.models import Agent, AgentToken
from portal.clusters.models import FIRST_ID, Cluster
from portal.deployment.models import HookToken
from portal.registration.models import SILENCE, STALE, Monitor, Registration, Replica
from portal.registration.release_copies import mark_of
from portal.store.models import Release

FRESH_SECONDS = 1.0
STALE_SECONDS = 5.0
"""For this much longer, it serves while another thread reads the next."""
PATIENCE_SECONDS = 1.0
"""A database that hangs holds one of the portal's threads, and not all of them."""


class Credential(NamedTuple):
    id: int
    cluster: int
    ends_at: datetime | None


@dataclass(frozen=True, slots=True)
class Standing:
    """Of one cluster."""

    id: int
    name: str
    is_removed: bool
    release: int
    mark: str
    hook_token: HookToken | None
    leader: str
    """Empty if that replica is no longer heard from."""
    has_workers: bool
    held_by_all: int | None


@dataclass(frozen=True, slots=True)
class Snapshot:
    credentials: dict[str, Credential]
    """By digest."""
    standings: dict[int, Standing]


class Snapshots:
    """Safe for many threads. It also writes the signs of life that it has been given, all at once."""

    def __init__(self) -> None:
        self._lock, self._signs_lock = threading.Lock(), threading.Lock()
        self._last: Snapshot | None = None
        self._until = 0.0
        self._marks: dict[tuple[int, datetime | None], str] = {}
        self._replicas: set[int] = set()
        self._registrations: set[int] = set()
        self._first_sign: datetime | None = None

    def current(self) -> Snapshot:
        """Raises a database's errors."""
        if (overdue := time.monotonic() - self._until) >= 0:
            will_do = self._last is not None and overdue < STALE_SECONDS
            if self._lock.acquire(timeout=0 if will_do else PATIENCE_SECONDS):
                try:
                    self._renew()
                finally:
                    self._lock.release()
            elif not will_do:
                raise OperationalError("the database is slow to answer")
        if (last := self._last) is None:
            raise OperationalError("the database did not answer a moment ago")
        return last

    def expire(self) -> None:
        self._until = float("-inf")

    def note_life(self, replica: int | None, registration_of: int | None) -> None:
        """For a replica whose report is as it was. The second is a cluster that it registers."""
        with self._signs_lock:
            self._first_sign = self._first_sign or timezone.now()
            self._replicas.update([replica] if replica else ())
            self._registrations.update([registration_of] if registration_of else ())

    def _renew(self) -> None:
        if time.monotonic() < self._until:
            return
        found = None
        try:
            self._write_signs()
            found = self._read()
        finally:
            self._last, self._until = found, time.monotonic() + FRESH_SECONDS

    def _write_signs(self) -> None:
        with self._signs_lock:
            replicas, clusters, at = self._replicas, self._registrations, self._first_sign
            self._replicas, self._registrations, self._first_sign = set(), set(), None
        if replicas:
            Replica.objects.filter(pk__in=replicas, seen_at__lt=at).update(seen_at=at, reported_at=at)
        if clusters:
            registrations = Registration.objects.filter(cluster__in=clusters, checked_at__lt=at)
            registrations.exclude(release=None).update(intact_at=at)
            registrations.update(checked_at=at)
            monitors = Monitor.objects.filter(cluster__in=clusters, probed_at__lt=at)
            monitors.filter(misses=0).update(answered_at=at)
            monitors.update(probed_at=at)

    def _read(self) -> Snapshot:
        now = timezone.now()
        tokens = AgentToken.objects.values_list("digest", "pk", "cluster", "ends_at")
        credentials = {row[0]: Credential(*row[1:]) for row in tokens}
        clusters = list(Cluster.objects.order_by().values_list("pk", "name", "removed_at", "live_number"))
        marks = self._marks_of({row[3] for row in clusters})
        agents = {row[0]: row[1:] for row in Agent.objects.values_list("cluster", "leader", "workers_at")}
        hook_tokens = {row.cluster_id: row for row in HookToken.objects.all()}
        heard = defaultdict[int, dict[str, int]](dict)
        replicas = Replica.objects.filter(stopped=False, seen_at__gt=now - SILENCE).order_by()
        for cluster, name, release in replicas.values_list("cluster", "name", "release"):
            heard[cluster][name] = release
        standings = {}
        for pk, name, removed_at, release in clusters:
            leader, workers_at = agents.get(pk, ("", None))
            standings[pk] = Standing(
                id=pk,
                name=name,
                is_removed=removed_at is not None,
                release=release,
                mark=marks[release],
                hook_token=hook_tokens.get(pk),
                leader=leader if leader in heard[pk] else "",
                has_workers=pk == FIRST_ID or bool(workers_at and abs(now - workers_at) < STALE),
                held_by_all=min(heard[pk].values(), default=None),
            )
        return Snapshot(credentials, standings)

    def _marks_of(self, numbers: set[int]) -> dict[int, str]:
        """By number and date, since a number stands for another release after a restore."""
        dates = dict(Release.objects.filter(number__in=numbers).values_list("number", "created_at"))
        keys = [(number, dates.get(number)) for number in numbers]
        self._marks = {key: self._marks.get(key) or mark_of(key[0]) for key in keys}
        return {number: mark for (number, _), mark in self._marks.items()}
