"""Replies that a GlobalContextEntry lets a process reuse until its `refreshInterval` is over."""

import time
from dataclasses import replace

from admission.base.expiring_cache import ExpiringCache
from admission.base.limits import Deadline
from admission.cluster.queries import AnswerSource, ApiCall, HttpCall
from admission.values import Json

MAX_AGE_SECONDS = 3600.0
MAX_REPLIES = 256


class Replies:
    """Failures and Secrets are never kept, and an old reply never stands in for a call that fails."""

    def __init__(self, cluster: AnswerSource) -> None:
        self._cluster = cluster
        self._kept = ExpiringCache[Json](MAX_REPLIES)

    def answer(self, call: ApiCall | HttpCall, deadline: Deadline) -> Json:
        if (reply := self._kept.get(call)) is not None:
            return reply
        asked_at = time.monotonic()
        reply = self._cluster.answer(replace(call, max_age=0), deadline)
        succeeded = 200 <= reply["status"] < 300 if isinstance(call, HttpCall) else reply is not None
        if succeeded and not call.reads_secret:
            self._kept.keep(call, reply, until=asked_at + min(call.max_age, MAX_AGE_SECONDS))
        return reply
