"""The nodes that the checks put in place of names and calls."""

from dataclasses import dataclass

from admission.languages.cel.library import Overload
from admission.languages.cel.tree import Node


@dataclass(slots=True)
class Variable(Node):
    name: str


@dataclass(slots=True)
class Local(Node):
    """A variable that a macro binds. Its number is all that is left of its name."""

    number: int


@dataclass(slots=True)
class Invoke(Node):
    """A call, with the overloads that take this many arguments. A receiver is the first of them."""

    overloads: tuple[Overload, ...]
    args: tuple[Node, ...]


@dataclass(slots=True)
class Has(Node):
    operand: Node
    field: str


@dataclass(slots=True)
class Macro(Node):
    """A form that decides which of its arguments to evaluate. `weight` counts the nodes in them."""

    name: str
    target: Node
    locals: tuple[int, ...]
    args: tuple[Node, ...]
    weight: int
