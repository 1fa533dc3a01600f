"""What a built-in is, and how one is added."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from admission.languages.rego.meter import CHARACTERS_SHIFT, charge
from admission.languages.rego.numbers import NUMBERS
from admission.languages.rego.values import TYPE_NAMES, UNDEFINED, Set, Value

F = TypeVar("F", bound=Callable[..., Value])
Types = frozenset[type]

ANY: Types = frozenset(TYPE_NAMES)
NULL: Types = frozenset({type(None)})
BOOLEAN: Types = frozenset({bool})
NUMBER: Types = frozenset(NUMBERS)
STRING: Types = frozenset({str})
ARRAY: Types = frozenset({list})
OBJECT: Types = frozenset({dict})
SET: Types = frozenset({Set})
COLLECTION = ARRAY | OBJECT | SET


@dataclass(frozen=True, slots=True, eq=False)
class Builtin:
    name: str
    types: tuple[Types, ...]
    call: Callable[..., Value] | None
    """Gives UNDEFINED for an error. None if the host answers."""
    is_relation: bool = False
    """Then `call` gives many results."""

    @property
    def arity(self) -> int:
        return len(self.types)


BUILTINS: dict[str, Builtin] = {}


def builtin(name: str, *types: Types, is_relation: bool = False) -> Callable[[F], F]:
    """The function gets only arguments of these types, and raises ValueError for others that it cannot use.

    Reading the arguments once is paid for. It charges the meter itself for what it builds.
    """

    def add(function: F) -> F:
        def call(*args: Value) -> Value:
            units = 5
            for arg, accepted in zip(args, types, strict=False):
                if (kind := type(arg)) not in accepted:
                    return UNDEFINED
                if kind is str:
                    units += len(arg) >> CHARACTERS_SHIFT
                elif kind in COLLECTION:
                    units += len(arg)
            charge(units)
            try:
                return function(*args)
            except ValueError:
                return UNDEFINED

        BUILTINS[name] = Builtin(name, types, call, is_relation)
        return function

    return add


def unguarded(name: str, *types: Types) -> Callable[[F], F]:
    """For the most used ones. The function checks its arguments' types, and pays for long work, itself."""

    def add(function: F) -> F:
        BUILTINS[name] = Builtin(name, types, function)
        return function

    return add


def host_function(name: str, arity: int) -> Builtin:
    return Builtin(name, (ANY,) * arity, None)


def require(condition: object) -> None:
    """Makes the call undefined unless this holds."""
    if not condition:
        raise ValueError("a built-in cannot use this argument")


def all_of(values: Value, types: Types) -> list[Value]:
    """The items of an array or a set, in any order, which must all have one of these types."""
    items = values if type(values) is list else list(values.values())
    require(types.issuperset(map(type, items)))
    return items
