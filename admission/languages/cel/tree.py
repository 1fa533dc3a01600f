"""The parsed form of an expression. Macros are still plain calls here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

from admission.base.errors import PolicyError


@dataclass(slots=True)
class Node:
    offset: int


@dataclass(slots=True)
class Literal(Node):
    value: Any


@dataclass(slots=True)
class Ident(Node):
    """A name. A leading dot, kept in `name`, skips the variables that macros bind."""

    name: str


@dataclass(slots=True)
class Select(Node):
    operand: Node
    field: str
    optional: bool = False


@dataclass(slots=True)
class Index(Node):
    operand: Node
    index: Node
    optional: bool = False


@dataclass(slots=True)
class Call(Node):
    function: str
    target: Node | None
    args: tuple[Node, ...]


@dataclass(slots=True)
class Operator(Node):
    """`symbol` is as written, but `neg` for unary minus and `?:`. `&&` and `||` take two or more operands."""

    symbol: str
    operands: tuple[Node, ...]


@dataclass(slots=True)
class Entry(Node):
    """An item of a list (which has no key), a map or a struct. `optional` marks a leading `?`."""

    key: Node | None
    value: Node
    optional: bool = False


@dataclass(slots=True)
class ListOf(Node):
    entries: tuple[Entry, ...]


@dataclass(slots=True)
class MapOf(Node):
    entries: tuple[Entry, ...]


@dataclass(slots=True)
class StructOf(Node):
    type_name: str
    entries: tuple[Entry, ...]


class Mistake(Exception):
    """Raised by any stage of the compiler; `located` adds the line and column."""

    def __init__(self, offset: int, cause: str, fix: str = "") -> None:
        super().__init__(cause)
        self.offset, self.cause, self.fix = offset, cause, fix

    def located(self, source: str) -> PolicyError:
        line = source.count("\n", 0, self.offset) + 1
        column = self.offset - source.rfind("\n", 0, self.offset)
        return PolicyError(f"line {line}, column {column}: {self.cause}", fix=self.fix)


def children(node: Node) -> Iterator[Node]:
    for field in fields(node):
        value = getattr(node, field.name)
        if isinstance(value, Node):
            yield value
        elif type(value) is tuple:
            yield from value


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in children(node):
        yield from walk(child)


def rewrite(node: Node, change: Callable[[Node], Node]) -> Node:
    """A copy in which `change` has replaced each node, children first. Trees are shared: never edit one."""
    parts: dict[str, Any] = {}
    for field in fields(node):
        value = getattr(node, field.name)
        if isinstance(value, Node):
            parts[field.name] = rewrite(value, change)
        elif type(value) is tuple:
            parts[field.name] = tuple(rewrite(child, change) for child in value)
    return change(replace(node, **parts))


def dotted_name(node: Node) -> str | None:
    """`a.b.c` for a chain of plain selections on a name, and None for anything else."""
    parts = []
    while type(node) is Select and not node.optional:
        parts.append(node.field)
        node = node.operand
    return ".".join([node.name, *reversed(parts)]) if type(node) is Ident else None
