"""A cache in which each value has its own lifetime."""

import threading
import time
from collections.abc import Hashable
from typing import Generic, TypeVar

from cachetools import TLRUCache

T = TypeVar("T")


class ExpiringCache(Generic[T]):
    """Safe to share between threads. When it is full, the value that was used longest ago goes."""

    def __init__(self, size: int) -> None:
        self._entries: TLRUCache[Hashable, tuple[T, float]] = TLRUCache(
            size, ttu=lambda key, entry, now: entry[1], timer=time.monotonic
        )
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        try:
            with self._lock:
                return self._entries[key][0]
        except KeyError:
            return None

    def keep(self, key: Hashable, value: T, until: float) -> None:
        """`until` is a time on the monotonic clock."""
        with self._lock:
            self._entries[key] = value, until
