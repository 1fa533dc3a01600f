"""Replies that a GlobalContextEntry lets a process reuse until its `refreshInterval` is over."""

import time
from dataclasses import replace

from admission.base.errors import LookupFailed
from admission.base.expiring_cache import ExpiringCache
from admission.base.limits import Deadline
from admission.cluster.queries import AnswerSource, ApiCall, HttpCall
from admission.values import Json

MAX_AGE_SECONDS = 3600.0
MAX_REPLIES = 256
MAX_ATTEMPTS = 10


class Replies:
    """Failures and Secrets are never kept, and an old reply never stands in for a call that fails."""

    def __init__(self, cluster: AnswerSource) -> None:
        self._cluster = cluster
        self._kept = ExpiringCache[Json](MAX_REPLIES)

    def answer(self, call: ApiCall | HttpCall, deadline: Deadline) -> Json:
        if (reply := self._kept.get(call)) is not None:
            return reply
        asked_at = time.monotonic()
        reply = self._fetch(replace(call, max_age=0), deadline)
        succeeded = 200 <= reply["status"] < 300 if isinstance(call, HttpCall) else reply is not None
        if succeeded and not call.reads_secret:
            self._kept.keep(call, reply, until=asked_at + min(call.max_age, MAX_AGE_SECONDS))
        return reply

    def _fetch(self, call: ApiCall | HttpCall, deadline: Deadline) -> Json:
        """A request waits for this, so attempts follow each other at once, and end with its time."""
        for _ in range(min(call.attempts, MAX_ATTEMPTS) - 1):
            try:
                reply = self._cluster.answer(call, deadline)
            except LookupFailed:
                if deadline.seconds_left <= 0:
                    raise
            else:
                if isinstance(call, ApiCall) or reply["status"] < 500:
                    return reply
        return self._cluster.answer(call, deadline)
