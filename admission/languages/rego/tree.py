"""The parsed form of a module. Names are not resolved yet, and operators are calls."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from admission.base.errors import PolicyError
from admission.values import Path


class Module(NamedTuple):
    """The text of one package, and the field of the document that holds it."""

    text: str
    path: Path = ()


class Place(NamedTuple):
    module: Module
    offset: int

    @property
    def line(self) -> int:
        return self.module.text.count("\n", 0, self.offset) + 1

    def mistake(self, cause: str, fix: str = "") -> PolicyError:
        column = self.offset - self.module.text.rfind("\n", 0, self.offset)
        return PolicyError(f"line {self.line}, column {column}: {cause}", fix=fix, path=self.module.path)


@dataclass(slots=True)
class Node:
    place: Place


@dataclass(slots=True)
class Scalar(Node):
    value: Any


@dataclass(slots=True)
class Name(Node):
    name: str


@dataclass(slots=True)
class Ref(Node):
    head: Node
    path: list[Node]


@dataclass(slots=True)
class Collection(Node):
    """An array, a set or an object, whose keys and values alternate in `items`."""

    kind: type
    items: list[Node]


@dataclass(slots=True)
class Call(Node):
    name: tuple[str, ...]
    args: list[Node]
    is_operator: bool = False
    """Then no rule can hide the built-in of this name."""


@dataclass(slots=True)
class Comprehension(Node):
    kind: type
    head: list[Node]
    body: "Body"


@dataclass(slots=True)
class Template(Node):
    """A string such as `$"{count(x)} items"`."""

    parts: "list[str | Expression]"


@dataclass(slots=True)
class Unification(Node):
    left: Node
    right: Node
    declares: bool


@dataclass(slots=True)
class Some(Node):
    names: list[Name]


@dataclass(slots=True)
class SomeIn(Node):
    key: Node | None
    value: Node
    domain: Node


@dataclass(slots=True)
class Every(Node):
    member: SomeIn
    body: "Body"


@dataclass(slots=True)
class Not(Node):
    """Its operands are evaluated first, so if one is undefined, the negation is undefined too."""

    negated: Node


@dataclass(slots=True)
class NotBody(Node):
    """`not` as `future.keywords.not` has it: true whenever the body has no solution."""

    body: "Body"


@dataclass(slots=True)
class Expression(Node):
    content: Node
    replacements: list[tuple[Node, Node]]
    """The target and the value of each `with`."""


Body: TypeAlias = list[Expression]


class Branch(NamedTuple):
    value: Node
    body: Body


@dataclass(slots=True)
class Definition(Node):
    name: str
    path: list[Node]
    """What follows the name, as in `ports[name].number`."""
    args: list[Node] | None
    branches: list[Branch]
    """The first, and one for each `else`."""
    is_member: bool = False
    is_default: bool = False


@dataclass(slots=True)
class Package(Node):
    name: tuple[str, ...]
    imports: dict[str, tuple[str, ...]]
    definitions: list[Definition]
    is_v1: bool
    strings: Counter[str]


def dotted(node: Node) -> tuple[str, ...] | None:
    """The parts of a name such as `data.lib["pods"]`, or None for any other term."""
    if isinstance(node, Name):
        return (node.name,)
    if isinstance(node, Ref) and isinstance(node.head, Name):
        keys = [key.value for key in node.path if isinstance(key, Scalar) and type(key.value) is str]
        return (node.head.name, *keys) if len(keys) == len(node.path) else None
    return None
