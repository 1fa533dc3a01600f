"""How the reviews in one worker share its interpreter.

Each thread that computes makes every other wait 5 ms more, several times a call, and a call that has no
thread yet waits where no clock runs. So only a few compute, and the others sleep in line.
"""

import heapq
import itertools
import threading
import time
from collections.abc import Hashable
from contextlib import suppress

from admission.base.limits import Deadline

QUICK_PLACES = 16
"""With few, plain traffic forms a line, and waking each from it costs so much that it never clears."""
GRACE_SECONDS = 0.002
"""A review that computes for about twice this long is a slow one."""
TURN_SECONDS = 0.01
LEASE_SECONDS = 1.0
"""Whoever holds a place longer is stuck or cannot be interrupted, and no longer keeps the next one out."""


class Lane:
    """Groups take turns, and within one it is first come, first served.

    It has no lock, whose every handover would wait for the interpreter too. Each step is one call into C,
    and the worst that a race can do is to let one more in.
    """

    def __init__(self, width: int) -> None:
        self._width = width
        self._leases: dict[object, float] = {}
        self._line: list[tuple[int, int, object]] = []
        self._bells: dict[object, threading.Lock] = {}
        """Of those who still wait. Whoever takes one out, caller or waiter, has settled the matter."""
        self._round = 0
        """That of the last one called. Each group has one place in a round."""
        self._booked: dict[Hashable, int] = {}
        self._numbers = itertools.count()

    def enter(self, who: object, group: Hashable, end: float) -> bool:
        """False if it has no place by the time `end`."""
        now = time.monotonic()
        if len(self._leases) < self._width and not self._line:
            self._leases[who] = now + LEASE_SECONDS
            return True
        bell = self._bells[who] = threading.Lock()
        bell.acquire()
        rank = self._booked[group] = max(self._round, self._booked.get(group, 0)) + 1
        heapq.heappush(self._line, (rank, next(self._numbers), who))
        patience = LEASE_SECONDS * len(self._line)  # or hundreds would wake to look at the same leases
        while True:
            now = time.monotonic()
            for holder, until in self._leases.copy().items():
                if until < now:
                    self._leases.pop(holder, None)
            self._call_next()
            if now >= end and self._bells.pop(who, None) is bell:
                return False
            if bell.acquire(timeout=max(min(patience, end - now), GRACE_SECONDS)):
                return True

    def leave(self, who: object) -> None:
        if self._leases.pop(who, None) and self._line:
            self._call_next()

    def _call_next(self) -> None:
        with suppress(IndexError):
            while len(self._leases) < self._width:
                self._round, _, who = heapq.heappop(self._line)
                if bell := self._bells.pop(who, None):
                    self._leases[who] = time.monotonic() + LEASE_SECONDS
                    bell.release()
        if not self._line:
            self._booked.clear()


class Lanes:
    def __init__(self) -> None:
        self.quick = Lane(QUICK_PLACES)
        self.slow = Lane(1)
        """For large reviews, and for those that have shown themselves slow, one turn at a time."""


class Pace:
    """One review's way through the lanes. Whoever waits for the outside world is in neither."""

    __slots__ = ("_cpu", "_lanes", "_thread", "due", "group")

    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes
        self._thread = threading.get_ident()
        self._cpu: float | None = None
        self.due = 0.0
        self.group: Hashable = None
        """Unknown while a large review waits to be parsed."""

    def start(self, end: float, is_large: bool) -> bool:
        """False if it cannot start by that time."""
        entered = (self._lanes.slow if is_large else self._lanes.quick).enter(self, self.group, end)
        self.due = time.monotonic() + GRACE_SECONDS
        return entered

    def step_aside(self) -> None:
        self._lanes.quick.leave(self)
        self._lanes.slow.leave(self)

    def pause(self, deadline: Deadline) -> None:
        if threading.get_ident() != self._thread:
            return  # a thread that makes a call for the review
        cpu, stretch = time.thread_time(), GRACE_SECONDS  # a system call, which quick reviews are spared
        if self._cpu is None:
            self._cpu = cpu
        elif cpu - self._cpu >= GRACE_SECONDS:
            self.step_aside()
            self._lanes.slow.enter(self, self.group, time.monotonic() + deadline.remaining())
            self._cpu, stretch = cpu, TURN_SECONDS
        self.due = time.monotonic() + stretch
