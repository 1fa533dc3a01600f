"""The cluster as scans and late audits see it."""

import time
from functools import lru_cache

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.discovery import MAX_AGE_SECONDS
from admission.cluster.queries import Cluster, Now, Query, Seed
from admission.cluster.recorded import NotRecorded, RecordedCluster
from admission.replay.calls import Call
from admission.values import Json
from portal.log.ids import from_milliseconds

_REMEMBERED = 64


class Remembering:
    """Neighbouring objects ask the same things, so recent answers are kept, and failures too."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._slot = lru_cache(maxsize=_REMEMBERED)(lambda _query: dict[str, Json]())

    def answer(self, query: Query, deadline: Deadline) -> Json:
        if isinstance(query, Now | Seed):
            return self._cluster.answer(query, deadline)
        slot, now = self._slot(query), time.monotonic()
        if now >= slot.get("until", now):
            try:
                slot["answer"] = self._cluster.answer(query, deadline)
            except LookupFailed as error:
                slot["answer"] = error
            slot["until"] = now + MAX_AGE_SECONDS
        if isinstance(slot["answer"], LookupFailed):
            raise slot["answer"].with_traceback(None)
        return slot["answer"]


class RecordedFirst:
    """What a decision learnt, and for the rest the live cluster. Without one, `missed` is set."""

    def __init__(self, call: Call, live: Cluster | None = None) -> None:
        self._call = call
        self._live = live
        self.missed = False

    def answer(self, query: Query, deadline: Deadline) -> Json:
        try:
            return RecordedCluster(self._call.record["facts"]).answer(query, deadline)
        except NotRecorded:
            if isinstance(query, Now):
                return from_milliseconds(self._call.time).isoformat()
            if self._live is None:
                self.missed = True
                raise
        return self._live.answer(query, deadline)
