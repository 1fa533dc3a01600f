"""The values that JSON lacks. The others are plain: dict, list, str, bytes, int, float, bool and None."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from enum import Enum
from typing import Any

from admission.base.duration import SECOND
from admission.base.errors import EvaluationError

MIN_INT, MAX_INT, MAX_UINT = -(2**63), 2**63 - 1, 2**64 - 1

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

ABSENT: Any = object()
"""Stands for a missing field, or for the contents of an empty optional. It is never itself a value."""


class Uint(int):
    __slots__ = ()


class BoolKey(Enum):
    """A bool as a map holds it, since a dict would take True for the key 1."""

    FALSE = False
    TRUE = True


class Opaque:
    """The base of every other type, a host's too. Equality is Python's `==`.

    A type has no fields unless it overrides `find`, and no JSON form unless it overrides `plain`.
    """

    __slots__ = ()

    type_name = "opaque"

    def find(self, name: str) -> Any:
        """The value of a field, or ABSENT."""
        return ABSENT

    def plain(self) -> Any:
        """The value that stands for this one in JSON. Its parts are converted in turn."""
        raise EvaluationError(f"a value of type {self.type_name} cannot be converted to JSON")

    def __getitem__(self, name: str) -> Any:
        if (value := self.find(name)) is ABSENT:
            raise EvaluationError(f"no such key: {name}")
        return value


class Record(Opaque):
    """An opaque value that can be listed and measured like a map."""

    __slots__ = ()

    def names(self) -> Collection[str]:
        raise NotImplementedError

    def plain(self) -> dict[str, Any]:
        return {name: self[name] for name in self.names()}


class Struct(Record):
    """What `Object.spec{...}` or `JSONPatch{...}` makes."""

    __slots__ = ("fields", "type_name")

    def __init__(self, type_name: str, fields: dict[str, Any]) -> None:
        self.type_name = type_name
        self.fields = fields

    def names(self) -> Collection[str]:
        return self.fields

    def find(self, name: str) -> Any:
        return self.fields.get(name, ABSENT)


class LazyMap(Record):
    """A map that calls `compute(name)` when a value is first read, and keeps the result or the error."""

    __slots__ = ("_compute", "_known", "_names")

    type_name = "map"

    def __init__(self, names: Collection[str], compute: Callable[[str], Any]) -> None:
        self._names = names
        self._compute = compute
        self._known: dict[str, Any] = {}

    def names(self) -> Collection[str]:
        return self._names

    def find(self, name: str) -> Any:
        value = self._known.get(name, ABSENT)
        if value is ABSENT and name in self._names:
            # Stays in place only while `compute` runs, so that a value defined by itself is an error.
            self._known[name] = EvaluationError(f"the value of {name} depends on itself")
            try:
                value = self._compute(name)
            except EvaluationError as error:
                value = error
            finally:
                del self._known[name]
            self._known[name] = value
        if isinstance(value, EvaluationError):
            raise value.with_traceback(None)
        return value


class Optional(Opaque):
    __slots__ = ("value",)

    type_name = "optional_type"

    def __init__(self, value: Any) -> None:
        self.value = value

    def __getitem__(self, name: str) -> "Optional":
        inner = self.value
        while type(inner) is Optional:
            inner = inner.value
        if type(inner) is dict:
            return Optional(inner.get(name, ABSENT))
        return Optional(inner.find(name)) if isinstance(inner, Opaque) else NONE

    def plain(self) -> Any:
        if self.value is ABSENT:
            raise EvaluationError("optional.none() dereference")
        return self.value


NONE = Optional(ABSENT)


@dataclass(frozen=True, slots=True)
class Type(Opaque):
    name: str

    type_name = "type"


@dataclass(frozen=True, slots=True, order=True)
class Duration(Opaque):
    nanos: int

    type_name = "google.protobuf.Duration"

    def __post_init__(self) -> None:
        if not MIN_INT <= self.nanos <= MAX_INT:
            raise EvaluationError("integer overflow")

    def plain(self) -> str:
        seconds, nanos = divmod(abs(self.nanos), SECOND)
        return f"{'-' if self.nanos < 0 else ''}{seconds}{_fraction(nanos)}s"


@dataclass(frozen=True, slots=True, order=True)
class Timestamp(Opaque):
    """Nanoseconds since 1970, within the years 1 to 9999. Its text keeps the zone it came with."""

    nanos: int
    zone: tzinfo = field(default=UTC, compare=False)

    type_name = "google.protobuf.Timestamp"

    def __post_init__(self) -> None:
        if not -62_135_596_800 <= self.nanos // SECOND <= 253_402_300_799:
            raise EvaluationError("timestamp overflow")

    def moment(self, zone: tzinfo = UTC) -> datetime:
        try:
            return (EPOCH + timedelta(microseconds=self.nanos // 1000)).astimezone(zone)
        except OverflowError:
            raise EvaluationError("timestamp overflow") from None

    def later(self, nanos: int) -> "Timestamp":
        return Timestamp(self.nanos + nanos, self.zone)

    def plain(self) -> str:
        text = self.moment(self.zone).isoformat(timespec="seconds")
        return f"{text[:19]}{_fraction(self.nanos % SECOND)}{text[19:].replace('+00:00', 'Z')}"


def _fraction(nanos: int) -> str:
    return f".{nanos:09}".rstrip("0") if nanos else ""


TYPE_NAMES: dict[type, str] = {
    bool: "bool",
    bytes: "bytes",
    dict: "map",
    float: "double",
    int: "int",
    list: "list",
    str: "string",
    type(None): "null_type",
    Uint: "uint",
}


def type_name(value: Any) -> str:
    """The name that CEL gives the type of this value."""
    if isinstance(value, Opaque):
        return value.type_name
    return TYPE_NAMES.get(type(value), "unknown")
