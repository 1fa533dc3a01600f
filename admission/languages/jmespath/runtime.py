"""What compiled expressions need while they run."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Protocol, TypeAlias

import orjson

from admission.base.errors import EvaluationError, LimitExceeded
from admission.base.limits import MAX_STRING_LENGTH, Deadline
from admission.values import Json


class Surroundings(Protocol):
    """Time and chance come from the caller, so that a replay repeats them."""

    @property
    def deadline(self) -> Deadline: ...

    def now(self) -> datetime: ...

    def random(self, count: int, /) -> bytes: ...


Evaluator: TypeAlias = Callable[[Json, Surroundings], Json]
FieldPath: TypeAlias = tuple[str, ...]
Rewrite: TypeAlias = Callable[[FieldPath], FieldPath]


class Quoted(str):
    """A key that was written in double quotes, as a Rewrite meets it."""

    __slots__ = ()


class Reader:
    """`reads` holds the paths from the root below which it looks. The empty path is the whole root."""

    __slots__ = ()

    reads: frozenset[FieldPath]

    @property
    def roots(self) -> frozenset[str]:
        return frozenset(path[0] for path in self.reads if path)


class NotFound(EvaluationError):
    """An expression that is one plain path met a map without its key. Anywhere else, that gives null."""

    def __init__(self, key: str, expression: str) -> None:
        super().__init__(key, expression)
        self.key = key
        self.expression = expression

    def __str__(self) -> str:
        return f"there is no key {self.key!r} in `{self.expression}`; give it a default with `||`"


class CallFailed(Exception):
    """A function refused its arguments.

    It becomes an EvaluationError only on leaving the expression, so that a projection never absorbs
    the failure of a context entry that it caused to load.
    """


class NullArgument(CallFailed):
    """A function was given a field that is not set. Some projections absorb this."""


def is_true(value: Json) -> bool:
    """Null, false and everything empty are false. Zero is true."""
    return bool(value) or (value == 0 and value is not False)


def bounded_list(values: Iterable[Json], door: Surroundings) -> list[Json]:
    """Use where one value can appear twice: shared parts cost little here but grow when written out."""
    kept, size = [], 0
    for value in values:
        try:
            size += len(value) if type(value) is str else len(orjson.dumps(value))
        except orjson.JSONEncodeError as error:
            raise LimitExceeded(f"a value went past the limits of JSON: {error}") from None
        if size > MAX_STRING_LENGTH:
            raise LimitExceeded(f"a value went past the limit of {MAX_STRING_LENGTH:,} characters")
        door.deadline.check()
        kept.append(value)
    return kept
