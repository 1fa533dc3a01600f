"""Watch the cluster's policies, and start the job `follow` as soon as their changes have come to rest.

The job still lists them. So a watch that misses something, or that runs twice, costs only time.
"""

import threading
import time
from collections import Counter

from django.db.models import F
from django.utils import timezone

from admission.base.limits import Deadline
from admission.cluster.api import Api, path_of
from admission.cluster.change_watch import LISTED, ChangeWatch
from admission.cluster.discovery import discover
from admission.registration.policy_kinds import POLICY_KINDS
from portal.cluster_policies.models import Watch
from portal.cluster_policies.reading import DEFINITIONS, is_followed_group, served_as
from portal.cluster_policies.timing import HEARTBEAT_SECONDS, JOB
from portal.clusters.context import ClusterContext
from portal.jobs.models import UNFINISHED, Job
from portal.scheduling.scheduler import start_if_due

QUIET_SECONDS = 0.1
"""The job's look adds to it: a change that comes before the lists are read puts the release off too."""
QUIET_AFTER_A_DELETION_SECONDS = 0.2
QUIET_AFTER_MANY_SECONDS = 0.5
QUIET_AFTER_DELETIONS_SECONDS = 1.0
"""Deletions that are published apart would not be seen as a wipe."""
MANY = 3

_RETRY_SECONDS = 0.03
_RETRY_FOR_SECONDS = 2.0
"""For a run that began before the rest. After a longer one, the scheduler starts the next."""
_DISCOVER_SECONDS = 30.0
_AFTER_A_CRD = (0.05, 0.3, 1.0, 3.0)
"""Discovery lags behind a CRD, so it is asked again this many seconds later."""


class Burst:
    """The changes since the last rest."""

    def __init__(self) -> None:
        self._events = Counter[str]()
        self._last = 0.0

    def __bool__(self) -> bool:
        return bool(self._events)

    def add(self, event: str, now: float) -> None:
        self._events[event] += 1
        self._last = now

    @property
    def ends_at(self) -> float:
        if self._events["DELETED"] > 1:
            return self._last + QUIET_AFTER_DELETIONS_SECONDS
        many = self._events.total() - self._events[LISTED] >= MANY
        few = QUIET_AFTER_A_DELETION_SECONDS if self._events["DELETED"] else QUIET_SECONDS
        return self._last + (QUIET_AFTER_MANY_SECONDS if many else few)


class Watcher:
    """Call `step` in a loop. It sleeps until there is something to do, for a second at most."""

    def __init__(self, context: ClusterContext) -> None:
        self._context = context
        self._api: Api | None = None
        self._watches: dict[str, ChangeWatch] = {}
        self._heard = threading.Condition()
        self._burst = Burst()
        self._discover_at = [0.0]
        self._has_rested = False
        self._noted: tuple[bool, bool] | None = None
        self._note_at = 0.0
        self._start_by = 0.0

    def step(self) -> None:
        with self._heard:
            due = min(self._discover_at[0], self._burst.ends_at if self._burst else float("inf"))
            if self._noted is None or self._noted[1] == bool(self._burst):
                longest = _RETRY_SECONDS if time.monotonic() < self._start_by else 1.0
                self._heard.wait(max(0.0, min(longest, due - time.monotonic())))
            now = time.monotonic()
            if self._burst and now >= self._burst.ends_at:
                self._burst, self._has_rested = Burst(), True
            is_busy, must_discover = bool(self._burst), self._discover_at[0] <= now
            if must_discover:
                self._discover_at = [at for at in self._discover_at if at > now] or [now + _DISCOVER_SECONDS]
        self._note(is_busy)
        if time.monotonic() < self._start_by:
            self._start_job()
        if must_discover:
            self._watch_what_is_served()

    def close(self) -> None:
        for watch in self._watches.values():
            watch.stop()
        if self._api:
            self._api.close()

    def _note(self, is_busy: bool) -> None:
        cluster, now = self._context.cluster, timezone.now()
        works = bool(self._watches) and all(watch.works for watch in self._watches.values())
        if not self._has_rested and self._noted == (works, is_busy) and time.monotonic() < self._note_at:
            return
        fields: dict[str, object] = {"worked_at": now if works else None}
        if self._has_rested or not (is_busy and self._noted and self._noted[1]):
            fields["busy_since"] = now if is_busy else None
        Watch.objects.update_or_create(
            fields | {"rests": F("rests") + int(self._has_rested)}, fields | {"rests": 1}, cluster=cluster
        )
        has_rested, self._has_rested = self._has_rested, False
        self._noted, self._note_at = (works, is_busy), time.monotonic() + HEARTBEAT_SECONDS
        if has_rested:
            self._start_by = time.monotonic() + _RETRY_FOR_SECONDS

    def _start_job(self) -> None:
        cluster = self._context.cluster
        if not Job.objects.filter(cluster=cluster, name=JOB, state__in=UNFINISHED).exists():
            self._start_by = 0.0
            start_if_due(cluster, JOB)

    def _watch_what_is_served(self) -> None:
        try:
            api = self._api = self._api or Api(self._context.connection)
            discovery = discover(api, Deadline())
        except Exception:
            with self._heard:
                self._discover_at = [time.monotonic() + HEARTBEAT_SECONDS]
            raise
        keys = {(one.group, one.kind) for one in discovery.resources}
        served = (served_as(POLICY_KINDS[key], discovery) for key in keys if key in POLICY_KINDS)
        kinds = {path_of(one.api_version, one.resource) for one in served if one}
        others = {definitions := path_of(*DEFINITIONS)}
        if definitions not in self._watches:
            self._watches[definitions] = ChangeWatch(api, definitions, self._hear_of_crd, every_write=True)
        if config := self._context.options.followed_config:
            namespace, name = config.split("/")
            others.add(path := path_of("v1", "configmaps", namespace))
            if path not in self._watches:
                self._watches[path] = ChangeWatch(api, path, self._hear, name=name, every_write=True)
        for path in kinds - self._watches.keys():
            self._watches[path] = ChangeWatch(api, path, self._hear)
        for path in self._watches.keys() - kinds - others:
            self._watches.pop(path).stop()
            self._hear(LISTED, "")

    def _hear(self, event: str, name: str) -> None:
        with self._heard:
            self._burst.add(event, time.monotonic())
            self._heard.notify()

    def _hear_of_crd(self, event: str, name: str) -> None:
        if event == LISTED or is_followed_group(name.partition(".")[2]):
            with self._heard:
                now = time.monotonic()
                first = min(self._discover_at[0], now + _AFTER_A_CRD[0])
                self._discover_at = [first, *(now + seconds for seconds in _AFTER_A_CRD[1:])]
                self._heard.notify()
