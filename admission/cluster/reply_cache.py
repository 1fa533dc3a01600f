"""Replies that a GlobalContextEntry lets a process reuse until its `refreshInterval` is over."""

import time
from dataclasses import replace

from admission.base.limits import Deadline
from admission.cluster.queries import ApiCall, Cluster, HttpCall
from admission.values import Json

MAX_AGE_SECONDS = 3600.0
MAX_REPLIES = 256


class Replies:
    """Failures and Secrets are never kept, and an old reply never stands in for a call that fails."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._kept: dict[ApiCall | HttpCall, tuple[float, Json]] = {}

    def answer(self, call: ApiCall | HttpCall, deadline: Deadline) -> Json:
        now = time.monotonic()
        ends, reply = self._kept.get(call, (now, None))
        if now < ends:
            return reply
        reply = self._cluster.answer(replace(call, max_age=0), deadline)
        succeeded = 200 <= reply["status"] < 300 if isinstance(call, HttpCall) else reply is not None
        if succeeded and not call.reads_secret:
            # Other threads are reading the map, so it is replaced and never changed.
            fresh = [(other, kept) for other, kept in self._kept.items() if now < kept[0]]
            ends = now + min(call.max_age, MAX_AGE_SECONDS)
            self._kept = dict([*fresh, (call, (ends, reply))][-MAX_REPLIES:])
        return reply
