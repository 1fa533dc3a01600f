"""The limits on input and evaluation. docs/limits.md lists them for users."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

import orjson

from admission.base.errors import LimitExceeded

MIB = 1024 * 1024

MAX_REVIEW_BYTES = 32 * MIB
MAX_DEPTH = 256
MAX_FILE_BYTES = 32 * MIB
MAX_ALIAS_NODES = 100_000
MAX_STRING_LENGTH = 16 * MIB
MAX_COLLECTION_LENGTH = 1_000_000
MAX_REPLY_BYTES = 16 * MIB

DEFAULT_TIMEOUT_SECONDS = 10.0

REVIEW_MEMORY = 256 * MIB
"""For all that the cluster's steps build in one review."""
SHARE_MEMORY = 64 * MIB
"""Beside that, for each group of rules that has a Share."""
TENANTS_PART_OF_TIME = 1 / 3

ITEM_BYTES = 64
"""About what a number or a short string takes, with its place in a list."""
MAP_BYTES = 256
"""About what a small map takes."""


class Pacing(Protocol):
    """Lets a long evaluation make way for others, at the first check after the time `due`."""

    due: float

    def pause(self, deadline: "Deadline") -> None: ...

    def step_aside(self) -> None: ...


class Memory:
    """How much some rules may still build. Nothing is given back, so it bounds what they hold at once."""

    __slots__ = ("left", "limit", "whose")

    def __init__(self, limit: int = REVIEW_MEMORY, whose: str = "one review") -> None:
        self.left = self.limit = limit
        self.whose = whose


class Deadline:
    """Where evaluation must stop, in time and in memory.

    Loops call `check`, whatever builds a value calls `spend`, and calls out wait `remaining()`.
    """

    __slots__ = ("__weakref__", "_end", "_pacing", "_whose", "memory", "seconds")

    def __init__(
        self,
        seconds: float = DEFAULT_TIMEOUT_SECONDS,
        pacing: Pacing | None = None,
        memory: Memory | None = None,
    ) -> None:
        self._pacing = pacing
        self.seconds = seconds
        self._end = time.monotonic() + seconds
        self._whose = ""
        self.memory = memory or Memory()

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._end - time.monotonic())

    @property
    def time_limit(self) -> str:
        return f"the time limit of {self.seconds:.3g} s{self._whose}"

    def remaining(self) -> float:
        """Whoever asks is about to wait, so other reviews may compute meanwhile."""
        self.step_aside()
        return self.seconds_left

    def step_aside(self) -> None:
        if self._pacing:
            self._pacing.step_aside()

    def check(self) -> None:
        if (now := time.monotonic()) >= self._end:
            raise LimitExceeded(f"evaluation went past {self.time_limit}")
        if self._pacing and now >= self._pacing.due:
            self._pacing.pause(self)

    def spend(self, size: int) -> None:
        """Counts a value of about this many bytes, best before it is built. It reads the clock too."""
        memory = self.memory
        if size > memory.left:
            limit = f"{memory.limit / MIB:g} MiB for {memory.whose}"
            raise LimitExceeded(f"the values built and looked up went past the memory limit of {limit}")
        memory.left -= size
        self.check()

    def within(self, seconds: float, memory: Memory | None = None) -> "Deadline":
        """This deadline, or one `seconds` from now if that comes first. `memory` replaces this one's."""
        if (left := self._end - time.monotonic()) > seconds:
            return Deadline(seconds, self._pacing, memory or self.memory)
        return Deadline(max(0.0, left), self._pacing, memory) if memory else self

    def for_share(self, share: "Share") -> "Deadline":
        part = Deadline(min(share.seconds_left, self.seconds_left), self._pacing, share.memory)
        part.seconds, part._whose = share.seconds, f" for {share.memory.whose}"
        return part


class Share:
    """The time and memory that some of a review's rules have between them. The others cannot lose more."""

    __slots__ = ("memory", "seconds", "seconds_left")

    def __init__(self, seconds: float, whose: str) -> None:
        self.seconds = self.seconds_left = seconds
        self.memory = Memory(SHARE_MEMORY, whose)

    @contextmanager
    def turn(self, whole: Deadline) -> Iterator[Deadline]:
        """The share's clock runs only here."""
        deadline = whole.for_share(self)
        token = _turn.set(deadline)
        try:
            deadline.spend(0)
            yield deadline
        finally:
            _turn.reset(token)
            self.seconds_left = deadline.seconds_left


_turn: ContextVar[Deadline | None] = ContextVar("turn", default=None)
current_turn = _turn.get
"""The deadline of the Share whose turn it is, if any."""


def check_turn() -> None:
    """For work on plain values, which has no deadline at hand, and can be long only by an author's design.

    A tenant writes both the policy and the object, so there it must end with the turn.
    """
    if (deadline := current_turn()) is not None:
        deadline.check()


def parsed_size(text: str | bytes, item_bytes: int = ITEM_BYTES) -> int:
    """About what JSON takes once it is parsed, which for `[{}, {}]` is many times its length."""
    data = text.encode() if isinstance(text, str) else text
    return len(data) + item_bytes * (len(data) - len(data.translate(None, b",[{")))


def reply_size(reply: object) -> int:
    """Kubernetes' objects take about three times their JSON."""
    try:
        return 3 * len(orjson.dumps(reply))
    except orjson.JSONEncodeError:  # a lone surrogate, or nesting between orjson's limit and ours
        return 3 * len(repr(reply))


def parsed_yaml_size(text: str) -> int:
    """The parser keeps a node, with its positions, for each key and value."""
    return parsed_size(text, 2 * MAP_BYTES) + 2 * MAP_BYTES * (text.count("\n") + text.count(": "))


def check_string_length(length: int) -> None:
    """Call before building a string that an author's expression can make grow."""
    if length > MAX_STRING_LENGTH:
        raise LimitExceeded(f"a string went past the limit of {MAX_STRING_LENGTH:,} characters")


def check_collection_length(length: int) -> None:
    """Call before building a list or map that an author's expression can make grow."""
    if length > MAX_COLLECTION_LENGTH:
        raise LimitExceeded(f"a list or map went past the limit of {MAX_COLLECTION_LENGTH:,} items")


def too_deep(value: object) -> bool:
    """Whether maps and lists nest past MAX_DEPTH levels."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        children = [
            item.values() if type(item) is dict else item for item in level if type(item) in (dict, list)
        ]
        if not children:
            return False
        level = [child for group in children for child in group]  # type: ignore[attr-defined]
    return True
