"""Caches whose keys can come from an object."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar

T = TypeVar("T")

LONGEST_KEPT = 2048


def cache_short(
    maxsize: int, keeps: Callable[[Any], bool] = lambda result: True
) -> Callable[[Callable[[str], T]], Callable[[str], T]]:
    """`lru_cache` counts entries and not bytes, so long texts would let it grow to gigabytes.

    `keeps` leaves out the results that are large although their text is short.
    """

    def decorate(function: Callable[[str], T]) -> Callable[[str], T]:
        @lru_cache(maxsize)
        def cached(text: str) -> T | None:
            return result if keeps(result := function(text)) else None

        @wraps(function)
        def call(text: str) -> T:
            kept = cached(text) if len(text) <= LONGEST_KEPT else None
            return function(text) if kept is None else kept

        return call

    return decorate
