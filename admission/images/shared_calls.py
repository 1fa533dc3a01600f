"""Work that concurrent requests share, and a cache of its results."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from admission.base.errors import LookupFailed
from admission.base.limits import DEFAULT_TIMEOUT_SECONDS, MIB, Deadline

MAX_ENTRIES = 10_000
MAX_BYTES = 64 * MIB
PART_FOR_A_WAIT = 0.75
"""Of the time that is left. The rest is for the images of other registries, and for later steps."""


class Turn(NamedTuple):
    """When a request began, on the monotonic clock, and when it stops waiting."""

    began: float
    deadline: Deadline

    @classmethod
    def of(cls, deadline: Deadline) -> "Turn":
        return cls(time.monotonic() + deadline.remaining() - deadline.seconds, deadline)


class Kept(NamedTuple):
    value: Any
    seconds: float = 0
    """How long it holds for requests that begin later. Those already under way may always use it."""
    size: int = 0


@dataclass(slots=True)
class _Flight:
    future: Future[Any] = field(default_factory=Future)
    good_until: float = float("inf")
    size: int = 0


class Flights:
    """Safe to share between threads. A failure is kept like a result with no lifetime."""

    def __init__(self) -> None:
        self._flights: OrderedDict[Hashable, _Flight] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def start(
        self, key: Hashable, work: Callable[[Turn], Kept], turn: Turn, pool: Executor | None = None
    ) -> Future[Any]:
        """Without a pool, whoever comes first does the work, here and now."""
        with self._lock:
            flight = self._flights.get(key)
            if flight and flight.good_until >= turn.began:
                self._flights.move_to_end(key)
                return flight.future
            self._bytes -= self._flights.pop(key).size if flight else 0
            flight = self._flights[key] = _Flight()
        if pool:
            # Others join it, and a retry finds it done, so it outlives a request that had little time left.
            own = Deadline(max(turn.deadline.seconds, DEFAULT_TIMEOUT_SECONDS))
            pool.submit(self._fly, key, flight, work, Turn(turn.began, own))
        else:
            self._fly(key, flight, work, turn)
        return flight.future

    def get(self, key: Hashable, work: Callable[[Turn], Kept], turn: Turn) -> Any:
        return _wait(self.start(key, work, turn), turn.deadline)

    def _fly(self, key: Hashable, flight: _Flight, work: Callable[[Turn], Kept], turn: Turn) -> None:
        try:
            kept = work(turn)
        except Exception as error:
            self._land(key, flight, Kept(None))
            flight.future.set_exception(error.with_traceback(None))
        else:
            self._land(key, flight, kept)
            flight.future.set_result(kept.value)

    def _land(self, key: Hashable, flight: _Flight, kept: Kept) -> None:
        with self._lock:
            flight.good_until = time.monotonic() + kept.seconds
            if self._flights.get(key) is flight:
                flight.size = kept.size
                self._bytes += kept.size
            while len(self._flights) > MAX_ENTRIES or self._bytes > MAX_BYTES:
                self._bytes -= self._flights.popitem(last=False)[1].size


@dataclass(slots=True)
class _Awaited:
    calls: list[tuple[str, Future[Any]]] = field(default_factory=list)
    silent: set[str] = field(default_factory=set)


class Patience:
    """Under `failurePolicy: Ignore`, a registry that hangs must not use up the time of the other checks.

    It is kept by deadline, so that a step with less time takes nothing from another.
    """

    def __init__(self) -> None:
        self._awaited: WeakKeyDictionary[Deadline, _Awaited] = WeakKeyDictionary()

    def expect(self, registry: str, future: Future[Any], deadline: Deadline) -> _Awaited:
        awaited = self._awaited.setdefault(deadline, _Awaited())
        awaited.calls.append((registry, future))
        return awaited

    def wait(self, registry: str, future: Future[Any], deadline: Deadline) -> Any:
        """Once a wait has run out, no registry that is still silent is waited for again."""
        awaited = self.expect(registry, future, deadline)
        part = 0.0 if registry in awaited.silent else PART_FOR_A_WAIT
        try:
            return _wait(future, deadline, part)
        finally:
            if part and not future.done():
                awaited.silent.update(name for name, call in awaited.calls if not call.done())


def _wait(future: Future[Any], deadline: Deadline, part: float = 1.0) -> Any:
    try:
        error = future.exception(deadline.remaining() * part)
    except TimeoutError:
        cause = f"the registry did not answer within the time limit of {deadline.seconds:g} s"
        raise LookupFailed(cause) from None
    if isinstance(error, LookupFailed):
        raise LookupFailed(str(error))  # each request its own, or they would share one growing traceback
    return future.result()
