"""How functions, constants and struct types are declared."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeAlias, TypeVar

from admission.base.errors import EvaluationError

Kinds: TypeAlias = type | tuple[type, ...]
F = TypeVar("F", bound=Callable[..., Any])


class Cost(Enum):
    FIXED = auto()
    """The work does not grow with the arguments."""
    SCAN = auto()
    """The function reads through its string arguments, quickly, and builds nothing large."""
    LINEAR = auto()
    """Charged after the call, by the lengths of the arguments and of the result."""
    OWN = auto()
    """The function gets the Meter, which also holds the deadline, as its first argument."""


@dataclass(frozen=True, slots=True)
class Overload:
    name: str
    member: bool
    params: tuple[Kinds, ...]
    run: Callable[..., Any]
    returns: type | None = None
    cost: Cost = Cost.LINEAR
    variables: bool = False
    pure: bool = False
    pattern: int | None = None
    also: str = ""


class Library:
    """A set of declarations, for `Environment.extend`.

        library = Library()

        @library.method("group", Authorizer, str, returns=GroupCheck)
        def group(authorizer: Authorizer, name: str) -> GroupCheck: ...

    Parameters are Python classes: `object` takes any value, and a tuple any of several. Declare a name once
    for each number or combination of arguments; an Opaque class also takes its subclasses. The options are:

    returns    the exact class of every result; the compiler drops checks on the strength of it
    cost       see `Cost`
    variables  pass the mapping of variables ahead of the arguments (and after the Meter), so that a
               function can reach the cluster or the clock through a key that no expression can name
    pure       call it while compiling if every argument is constant
    pattern    the position of an argument that arrives as a compiled regular expression
    also       a second spelling of the name; a CallSite always has the first

    A function reports a bad argument with EvaluationError, and leaves its arguments unchanged.
    """

    def __init__(self) -> None:
        self.overloads: list[Overload] = []
        self.constants: dict[str, Any] = {}
        self.structs: dict[str, Collection[str] | None] = {}

    def function(self, name: str, *params: Kinds, **options: Any) -> Callable[[F], F]:
        """Declare `name(...)`. The name may hold dots, as `base64.encode` does."""
        return self._declare(name, False, params, options)

    def method(self, name: str, *params: Kinds, **options: Any) -> Callable[[F], F]:
        """Declare `receiver.name(...)`. The receiver is the first parameter."""
        return self._declare(name, True, params, options)

    def struct(self, name: str, fields: Collection[str] | None = None) -> None:
        """Allow `name{...}`. Without `fields` it takes any, and `name.any.path{...}` is allowed too."""
        self.structs[name] = fields

    def _declare(
        self, name: str, member: bool, params: tuple[Kinds, ...], options: dict[str, Any]
    ) -> Callable[[F], F]:
        def register(run: F) -> F:
            self.overloads.append(Overload(name, member, params, run, **options))
            return run

        return register


def succeeds(parse: Callable[..., Any], *args: Any) -> bool:
    """The `isX(...)` that goes with a constructor `x(...)`."""
    try:
        parse(*args)
    except EvaluationError:
        return False
    return True
