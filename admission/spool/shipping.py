"""Send a spool's segments to the workers, and remove each when the database has its receipt.

The broker may lose a message, and it may also just be holding it for workers that are away. Sending again
on a timer would fill the broker in the second case. So when a batch is overdue, an empty probe follows it;
once the probe has a receipt and the batch has none, the batch was lost.
"""

import logging
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from admission.base.limits import MIB
from admission.engine.decision import new_decision_id
from admission.spool import segments
from admission.spool.batch import Packer
from admission.spool.drops import write_gap
from admission.spool.record import Gap

BATCH_BYTES = 4 * MIB
BATCH_SEGMENTS = 200
BATCHES_IN_FLIGHT = 4
OVERDUE_SECONDS = 2.0
RETRY_SECONDS = 1.0
SUSPECT_AFTER_LOSSES = 3
"""A segment that is lost this often may be what the workers fail on. It travels alone, and seldom."""
SUSPECT_SECONDS = 10.0
USUAL_SKEW_SECONDS = 60
WRONG_CLOCK = "clock"
"""The reason of a gap."""

log = logging.getLogger(__name__)


class Destination(Protocol):
    def send(self, message: str) -> None:
        """Even a message that was sent may be lost."""

    def receipts(self, names: list[str]) -> dict[str, int]:
        """When each of those that are stored was, in milliseconds since 1970."""


@dataclass
class _Flight:
    names: set[str]
    sent_at: float


@dataclass
class _Probe:
    name: str
    first_sent_at: float
    sent_at: float = float("-inf")


class Shipper:
    """For one thread. It keeps nothing that a restart would need, and two on one folder do no harm."""

    def __init__(
        self,
        folder: Path,
        destination: Destination,
        clock: Callable[[], float] = time.monotonic,
        longest_pause: float = RETRY_SECONDS,
    ) -> None:
        """The pause after a failure doubles, up to `longest_pause`."""
        self._folder, self._destination = folder, destination
        self._pause, self._longest_pause = RETRY_SECONDS, longest_pause
        self._clock = clock
        self._source = socket.gethostname()
        self._flights: list[_Flight] = []
        self._probe: _Probe | None = None
        self._losses: dict[str, int] = {}
        self._not_before: dict[str, float] = {}
        self._paused_until = 0.0
        self._next_clock_gap = 0.0
        self._trouble = ""

    def step(self) -> None:
        """Call several times a second. It raises for no fault of the database, the broker or the disk."""
        if self._clock() < self._paused_until:
            return
        try:
            self._collect_receipts()
            self._send_new()
            self._follow_up()
        except Exception as error:
            self._paused_until = self._clock() + self._pause
            self._pause = min(2 * self._pause, self._longest_pause)
            if self._trouble != type(error).__name__:
                log.warning("Decisions wait in the spool: %s: %s", type(error).__name__, error)
            self._trouble = type(error).__name__
        else:
            self._trouble, self._pause = "", RETRY_SECONDS

    def drain(self, seconds: float) -> bool:
        """Ships until no sealed segment is left, or the time is up. Says whether none is left."""
        end, self._paused_until = time.monotonic() + seconds, 0.0
        while True:
            self.step()
            if not self._flights and not any(map(self._is_sealed, segments.names_in(self._folder))):
                return True
            if time.monotonic() >= end:
                return False
            time.sleep(0.05)

    def _is_sealed(self, name: str) -> bool:
        with segments.sealed(self._folder / name) as file:
            return file is not None

    def _collect_receipts(self) -> None:
        if not self._flights:
            self._probe = None
            return
        probe = self._probe
        awaited = [name for flight in self._flights for name in flight.names]
        awaited += [probe.name] if probe else []
        times = self._destination.receipts(awaited)
        stored = times.keys() & awaited
        for name in stored:
            (self._folder / name).unlink(missing_ok=True)
            self._losses.pop(name, None)
            self._not_before.pop(name, None)
        for flight in self._flights:
            flight.names -= stored
            if probe and probe.name in stored and flight.sent_at <= probe.first_sent_at - OVERDUE_SECONDS:
                self._give_up(flight)
        if probe and probe.name in stored:
            self._probe = None
        self._flights = [flight for flight in self._flights if flight.names]
        if times:
            self._note_slow_clock(max(times.values()))

    def _note_slow_clock(self, stored_at: int) -> None:
        """A receipt from the future means that a search of the present misses this host's decisions."""
        if stored_at / 1000 > time.time() + USUAL_SKEW_SECONDS and self._clock() >= self._next_clock_gap:
            self._next_clock_gap = self._clock() + USUAL_SKEW_SECONDS / 2  # so that they join into one
            with suppress(OSError):  # a full disk must not stop what empties it
                write_gap(self._folder, Gap(WRONG_CLOCK, stored_at, stored_at, 0, 0))

    def _give_up(self, flight: _Flight) -> None:
        for name in flight.names:
            self._losses[name] = losses = self._losses.get(name, 0) + 1
            if losses >= SUSPECT_AFTER_LOSSES:
                self._not_before[name] = self._clock() + SUSPECT_SECONDS * (losses - SUSPECT_AFTER_LOSSES)
        flight.names = set()

    def _send_new(self) -> None:
        if len(self._flights) >= BATCHES_IN_FLIGHT:
            return
        flying = {name for flight in self._flights for name in flight.names}
        waiting = [name for name in segments.names_in(self._folder) if name not in flying]
        packer = Packer(self._source)
        for name in sorted(waiting, key=self._not_before.__contains__):
            suspect = name in self._not_before
            if suspect and self._clock() < self._not_before[name]:
                continue
            if suspect or packer.size >= BATCH_BYTES or len(packer.names) >= BATCH_SEGMENTS:
                self._send(packer)
                packer = Packer(self._source)
            if len(self._flights) >= BATCHES_IN_FLIGHT:
                return
            self._pack(packer, name)
        self._send(packer)

    def _pack(self, packer: Packer, name: str) -> None:
        try:
            packer.add(self._folder / name)
        except OSError as error:
            log.error("The spool's segment %s cannot be read, and is passed over: %s", name, error)
            self._not_before[name] = self._clock() + SUSPECT_SECONDS

    def _send(self, packer: Packer) -> None:
        if packer.names:
            self._destination.send(packer.message())
            self._flights.append(_Flight(set(packer.names), self._clock()))

    def _follow_up(self) -> None:
        now = self._clock()
        if not self._flights or now - self._flights[0].sent_at < OVERDUE_SECONDS:
            return
        probe = self._probe = self._probe or _Probe(f"{new_decision_id()}.probe", now)
        if now - probe.sent_at >= OVERDUE_SECONDS:
            packer = Packer(self._source)
            packer.add_name(probe.name)
            self._destination.send(packer.message())
            probe.sent_at = now
