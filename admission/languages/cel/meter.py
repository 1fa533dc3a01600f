"""The cost of one evaluation. A unit is about one operation, one item of a collection or 16 characters."""

from collections.abc import Callable
from sys import getsizeof
from typing import Any

from admission.base import limits
from admission.base.errors import LimitExceeded
from admission.languages.cel.objects import Opaque

MAX_COST = 10_000_000
RATION = 5_000
CHARACTERS_SHIFT = 4
SHORT_TEXT = 256
"""Up to this length, the unit that an operation costs pays for reading its text too."""
_NODE_BYTES = 24
"""About what one node of an expression builds."""


class Meter:
    """Cost is handed out a ration at a time, and the clock is read only between rations.

    Generated code sets the three fields itself: an `__init__` would cost more than many a whole expression.
    """

    __slots__ = ("deadline", "fuel", "spent")

    deadline: limits.Deadline | None
    fuel: int
    spent: int

    @classmethod
    def start(cls, deadline: limits.Deadline | None = None) -> "Meter":
        meter = cls()
        meter.deadline, meter.fuel, meter.spent = deadline, RATION, 0
        return meter

    def charge(self, units: int) -> None:
        self.fuel -= units
        if self.fuel < 0:
            self.refuel()

    def refuel(self) -> None:
        self.spent += RATION - self.fuel
        self.fuel = RATION
        if self.spent > MAX_COST:
            raise LimitExceeded(f"the expression went past the cost limit of {MAX_COST:,}")
        if self.deadline is not None:
            self.deadline.check()

    def hold(self, size: int) -> None:
        """Counts bytes against the review's memory. A loop pays for its small values by the turn."""
        if size > SHORT_TEXT and self.deadline is not None:
            self.deadline.spend(size)

    def hold_turns(self, target: Any, weight: int) -> None:
        """For a macro that keeps a value of each turn, which a body of this weight builds."""
        if type(target) is list or type(target) is dict:
            self.hold(len(target) * weight * _NODE_BYTES)

    def charge_text(self, length: int) -> None:
        """Call before building a string of this length."""
        limits.check_string_length(length)
        self.charge(length >> CHARACTERS_SHIFT)
        self.hold(length)

    def charge_items(self, length: int, item_bytes: int = limits.ITEM_BYTES) -> None:
        """Call before building a list or map of this length."""
        if length * item_bytes <= SHORT_TEXT and length <= self.fuel:
            self.fuel -= length
            return
        limits.check_collection_length(length)
        self.charge(length)
        self.hold(length * item_bytes)

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call a function whose work is in proportion to its arguments and its result."""
        result = function(*args)
        units = 20
        for value in (result, *args):
            kind = type(value)
            if kind is str or kind is bytes:
                units += len(value) >> CHARACTERS_SHIFT
            elif kind is list or kind is dict:
                units += len(value)
        self.fuel -= units
        if self.fuel < 0:
            self.refuel()
            if type(result) in (str, bytes):
                limits.check_string_length(len(result))
            elif type(result) in (list, dict):
                limits.check_collection_length(len(result))
        if units > 20 + (SHORT_TEXT >> CHARACTERS_SHIFT):
            # A result that is an object, such as a URL, keeps pieces of the arguments.
            self.hold(units << CHARACTERS_SHIFT if isinstance(result, Opaque) else getsizeof(result))
        return result
