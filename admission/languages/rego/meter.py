"""The time and memory of one evaluation. A unit of work is about one operation, item or 64 characters."""

from contextvars import ContextVar

from admission.base import limits

RATION = 2_000
CHARACTERS_SHIFT = 6


class Meter:
    """Work is handed out a ration at a time, and the deadline is asked only between rations.

    Generated code changes `fuel` and `held` itself.
    """

    __slots__ = ("deadline", "fuel", "held")

    def __init__(self, deadline: limits.Deadline | None) -> None:
        self.deadline = deadline
        self.fuel = RATION
        self.held = 0
        """Bytes that were built since the deadline was last told."""

    def refuel(self) -> None:
        held, self.held, self.fuel = self.held, 0, RATION
        if self.deadline is not None:
            self.deadline.spend(held)


running: ContextVar[Meter] = ContextVar("rego_meter", default=Meter(None))  # noqa: B039
"""Outside an evaluation only a module's constants are built, and its length bounds those."""


def charge(units: int, size: int = 0) -> None:
    meter = running.get()
    meter.held += size
    meter.fuel -= units
    if meter.fuel < 0:
        meter.refuel()


def charge_text(length: int) -> None:
    """Call before building a string of this length."""
    limits.check_string_length(length)
    charge(1 + (length >> CHARACTERS_SHIFT), length)


def charge_items(length: int) -> None:
    """Call before building a collection of this length."""
    limits.check_collection_length(length)
    charge(1 + length, limits.ITEM_BYTES * (1 + length))
