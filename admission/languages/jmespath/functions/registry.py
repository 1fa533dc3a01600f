"""How a function is declared, and how a call checks its arguments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from sys import getsizeof
from types import FunctionType, NoneType
from typing import TypeAlias, TypeVar

from admission.languages.jmespath.runtime import CallFailed, Evaluator, NullArgument, Surroundings
from admission.values import Json

Types: TypeAlias = frozenset[type]
Body = TypeVar("Body", bound=Callable[..., Json])

STRING: Types = frozenset({str})
NUMBER: Types = frozenset({int, float})
ARRAY: Types = frozenset({list})
OBJECT: Types = frozenset({dict})
ANY: Types = STRING | NUMBER | ARRAY | OBJECT | {bool, NoneType}
EXPRESSION: Types = frozenset({FunctionType})

_BUILT = (str, list, dict)
_TYPE_NAMES = {
    str: "string",
    int: "number",
    float: "number",
    bool: "boolean",
    list: "array",
    NoneType: "null",
}


def nothing(*arguments: Json) -> int:
    """The `size` of a function that only picks from its arguments."""
    return 0


def type_name(kind: type) -> str:
    return _TYPE_NAMES.get(kind, "object")


@dataclass(frozen=True, slots=True)
class Function:
    """A body refuses its arguments by raising ValueError or ArithmeticError."""

    name: str
    body: Callable[..., Json]
    parameters: tuple[Types, ...]
    variadic: bool
    uses_door: bool
    check_first: Callable[[str], object] | None
    size: Callable[..., int] | None

    @property
    def applies(self) -> int | None:
        """The place of the `&expression` argument."""
        return self.parameters.index(EXPRESSION) if EXPRESSION in self.parameters else None

    def count_problem(self, given: int) -> str:
        wanted = len(self.parameters)
        # Kyverno ignores whatever is passed to a function that has no parameters.
        if given == wanted or (given > wanted and (self.variadic or not wanted)):
            return ""
        least = "at least " if self.variadic else ""
        return f"{self.name} takes {least}{wanted} argument{'' if wanted == 1 else 's'}, not {given}"

    def bind(self, arguments: Sequence[Evaluator]) -> Evaluator:
        extra = len(arguments) - len(self.parameters)
        typed = list(zip(arguments, self.parameters + self.parameters[-1:] * extra, strict=False))
        name, body, uses_door, size = self.name, self.body, self.uses_door, self.size

        def call(value: Json, door: Surroundings) -> Json:
            given: list[Json] = []
            for argument, types in typed:
                found = argument(value, door)
                if type(found) not in types and not isinstance(found, dict if dict in types else ()):
                    wanted = " or ".join(sorted(set(map(type_name, types))))
                    actual = type_name(type(found))
                    failure = NullArgument if found is None else CallFailed
                    raise failure(f"argument {len(given) + 1} of {name} must be {wanted}, not {actual}")
                given.append(found)
            try:
                if size:
                    door.deadline.spend(size(*given))
                result = body(door, *given) if uses_door else body(*given)
            except (ValueError, ArithmeticError) as error:
                raise CallFailed(f"{name} failed: {error}") from None
            if not size:
                door.deadline.spend(getsizeof(result) if type(result) in _BUILT else 0)
            return result

        return call


FUNCTIONS: dict[str, Function] = {}


def function(
    name: str,
    *parameters: Types,
    variadic: bool = False,
    uses_door: bool = False,
    check_first: Callable[[str], object] | None = None,
    size: Callable[..., int] | None = None,
) -> Callable[[Body], Body]:
    """With `uses_door`, the body takes the door first. `check_first` vets a constant first argument.

    `size` gives the bytes that a call will build, from its arguments. Without it, the result is weighed
    afterwards, and without what it holds.
    """

    def register(body: Body) -> Body:
        FUNCTIONS[name] = Function(name, body, parameters, variadic, uses_door, check_first, size)
        return body

    return register
