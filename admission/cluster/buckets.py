"""Token buckets, in one process."""

import threading
from collections import OrderedDict
from dataclasses import replace
from time import monotonic

from admission.cluster.queries import TakeToken


class Buckets:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._limits: dict[TakeToken, OrderedDict[str, tuple[float, float]]] = {}
        """For each limit, the tokens and time of its keys, least recently used first."""

    def take(self, query: TakeToken) -> bool:
        with self._lock:
            now = monotonic()
            buckets = self._limits.setdefault(replace(query, bucket=""), OrderedDict())
            tokens, then = buckets.pop(query.bucket, (query.burst, now))
            tokens = min(query.burst, tokens + (now - then) * query.rate)
            buckets[query.bucket] = (tokens - 1 if tokens >= 1 else tokens), now
            if len(buckets) > query.buckets_kept:
                buckets.popitem(last=False)
        return tokens >= 1
