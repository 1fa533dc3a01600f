"""How many reviews one worker takes on."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from admission.base.limits import MIB
from admission.webhook.lanes import Lanes

WAITING_BYTES = 128 * MIB

Group = tuple[str, str]
"""A namespace and a resource, by which slow policies and floods are usually confined."""


class Load:
    def __init__(self, seats: int) -> None:
        self.lanes = Lanes()
        self._free = seats
        self._held: dict[Group, int] = {}
        self._waiting_bytes = 0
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

    @contextmanager
    def room_for(self, size: int) -> Iterator[bool]:
        """Whether a body of this size may wait in memory meanwhile."""
        with self._lock:
            taken = size if self._waiting_bytes + size <= WAITING_BYTES else 0
            self._waiting_bytes += taken
        try:
            yield taken > 0
        finally:
            with self._lock:
                self._waiting_bytes -= taken
