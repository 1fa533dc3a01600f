"""How one worker shares its threads and its interpreter among the reviews in flight."""

import threading
import time

from admission.limits import Deadline

SPARE_THREADS = 16
"""Beyond the seats. They shed at once, so that no call ages in the server's queue, where no clock runs."""
TURN_SECONDS = 0.01

Group = tuple[str, str]
"""A namespace and a resource, by which slow policies and floods are usually confined."""


class Load:
    def __init__(self, seats: int) -> None:
        self._free = seats
        self._held: dict[Group, int] = {}
        self._turns_end = 0.0
        self._lock = threading.Lock()

    def enter(self, group: Group, seats: int) -> bool:
        """A group gets no more once it holds as many as are free, so n groups leave a share of 1/(n+1)."""
        with self._lock:
            held = self._held.get(group, 0)
            if held >= self._free:
                return False
            self._held[group] = held + seats
            self._free -= seats
            return True

    def leave(self, group: Group, seats: int) -> None:
        with self._lock:
            self._free += seats
            if left := self._held.pop(group) - seats:
                self._held[group] = left

    def book_turn(self, now: float) -> float:
        """When it starts."""
        with self._lock:
            start = max(now, self._turns_end)
            self._turns_end = start + TURN_SECONDS
            return start


class Pace:
    """Once a review has computed for a turn's length, it runs only in its turns and sleeps in between.

    Each thread that computes makes every other wait 5 ms more for the interpreter, several times a call.
    With turns, all the slow reviews together delay a quick one as much as one would.
    """

    __slots__ = ("_first_cpu", "_load", "_thread", "due")

    def __init__(self, load: Load) -> None:
        self._load = load
        self._thread = threading.get_ident()
        self._first_cpu: float | None = None
        self.due = time.monotonic() + TURN_SECONDS

    def pause(self, deadline: Deadline) -> None:
        if threading.get_ident() != self._thread:
            return  # a thread that makes a call for the review
        start = now = time.monotonic()
        if self._first_cpu is None:
            self._first_cpu = time.thread_time()  # a system call, which quick reviews are spared
        elif time.thread_time() - self._first_cpu >= TURN_SECONDS:
            start = self._load.book_turn(now)
            time.sleep(min(start - now, deadline.remaining()))
        self.due = start + TURN_SECONDS
