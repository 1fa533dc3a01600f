"""The cluster as scans and late audits see it."""

import time
from typing import NamedTuple

from admission.base.errors import LookupFailed
from admission.base.expiring_cache import ExpiringCache
from admission.base.limits import Deadline
from admission.cluster.discovery import MAX_AGE_SECONDS
from admission.cluster.queries import AnswerSource, Now, Query, Seed
from admission.cluster.recorded import NotRecorded, RecordedCluster
from admission.replay.calls import Call
from admission.values import Json
from portal.log.ids import from_milliseconds

_REMEMBERED = 64


class _Reply(NamedTuple):
    answer: Json = None
    failure: LookupFailed | None = None


class Remembering:
    """Neighbouring objects ask the same things, so recent answers are kept, and failures too."""

    def __init__(self, cluster: AnswerSource) -> None:
        self._cluster = cluster
        self._replies = ExpiringCache[_Reply](_REMEMBERED)

    def answer(self, query: Query, deadline: Deadline) -> Json:
        if isinstance(query, Now | Seed):
            return self._cluster.answer(query, deadline)
        if (reply := self._replies.get(query)) is None:
            asked_at = time.monotonic()
            try:
                reply = _Reply(self._cluster.answer(query, deadline))
            except LookupFailed as error:
                reply = _Reply(failure=error)
            self._replies.keep(query, reply, until=asked_at + MAX_AGE_SECONDS)
        if reply.failure:
            raise reply.failure.with_traceback(None)
        return reply.answer


class RecordedFirst:
    """What a decision learnt, and for the rest the live cluster. Without one, `missed` is set."""

    def __init__(self, call: Call, live: AnswerSource | None = None) -> None:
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
