"""The tree under `data` that packages and rules make."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from admission.base.wording import count
from admission.languages.rego import tree
from admission.languages.rego.module_parser import ROOTS
from admission.languages.rego.printing import show
from admission.languages.rego.tree import Definition, Package
from admission.languages.rego.values import Key, Value, key_of

MAX_PATH_LENGTH = 50


class Shape(Enum):
    PACKAGE = "a package"
    VALUE = "a single value"
    SET = "a set"
    OBJECT = "an object"
    FUNCTION = "a function"


class Entry(NamedTuple):
    package: Package
    definition: Definition
    keys: list[tree.Node]
    """The part of its path that lies below the document."""


@dataclass(slots=True, eq=False)
class Document:
    path: tuple[Value, ...]
    shape: Shape = Shape.PACKAGE
    arity: int = 0
    entries: list[Entry] = field(default_factory=list)
    children: "dict[str | Key, Document]" = field(default_factory=dict)

    @property
    def name(self) -> str:
        return "data" + "".join(f".{key}" if type(key) is str else f"[{show(key)}]" for key in self.path)

    def below(self) -> "Iterator[Document]":
        """This document and all that it holds."""
        yield self
        for child in self.children.values():
            yield from child.below()

    def parts(self) -> "list[Document]":
        """The children that have a value, as a function has not."""
        return [child for child in self.children.values() if child.shape is not Shape.FUNCTION]

    def find(self, path: Iterable[Value]) -> "Document | None":
        found = self
        for key in path:
            if (child := found.children.get(key_of(key))) is None:
                return None
            found = child
        return found

    def make(self, path: Iterable[Value]) -> "Document":
        found = self
        for key in path:
            found = found.children.setdefault(key_of(key), Document((*found.path, key)))
        return found


def arrange(packages: Iterable[Package]) -> Document:
    root = Document(())
    for package in packages:
        _check_length(package, len(package.name))
        home = root.make(package.name)
        for definition in package.definitions:
            _add(home, package, definition)
    for document in root.below():
        if document.children and document.shape not in (Shape.PACKAGE, Shape.OBJECT):
            raise document.entries[0].definition.place.mistake(
                f"{document.name} is {document.shape.value}, and also holds other rules", "rename one of them"
            )
    _gather(root)
    return root


def _check_length(node: tree.Node, length: int) -> None:
    if length > MAX_PATH_LENGTH:
        raise node.place.mistake(f"the name has more parts than the limit of {MAX_PATH_LENGTH}", "shorten it")


def _add(home: Document, package: Package, definition: Definition) -> None:
    _check_length(definition, len(definition.path))
    place, keys, known = definition.place, list(definition.path), [definition.name]
    while keys and isinstance(first := keys[0], tree.Scalar):
        known.append(first.value)
        del keys[0]
    document, arity = home.make(known), len(definition.args or ())
    shape = (
        Shape.FUNCTION
        if arity
        else Shape.OBJECT
        if keys
        else Shape.SET
        if definition.is_member
        else Shape.VALUE
    )
    if definition.name in ROOTS and package.is_v1:
        raise place.mistake(f"a rule cannot be named {definition.name!r}", "rename it")
    if arity and keys:
        raise place.mistake("a function's name cannot hold a variable", "make it an argument")
    if shape in (Shape.SET, Shape.OBJECT) and (definition.is_default or len(definition.branches) > 1):
        word = "default" if definition.is_default else "else"
        raise place.mistake(f"a rule that builds {shape.value} cannot have {word!r}", "use separate rules")
    if document.entries and (document.shape, document.arity) != (shape, arity):
        here, there = _describe(shape, arity), _describe(document.shape, document.arity)
        raise place.mistake(f"{document.name} is {here} here, but {there} elsewhere", "rename one of them")
    if definition.is_default and any(entry.definition.is_default for entry in document.entries):
        raise place.mistake(f"{document.name} has two defaults", "remove one")
    document.shape, document.arity = shape, arity
    document.entries.append(Entry(package, definition, keys))


def _describe(shape: Shape, arity: int) -> str:
    return f"{shape.value} of {count(arity, 'argument')}" if arity else shape.value


def _gather(document: Document) -> None:
    """Rules such as `p[x].a` and `p.b[y]` can add to the same objects and sets, so `p` runs them all."""
    if document.shape is not Shape.OBJECT:
        for child in document.children.values():
            _gather(child)
        return
    for inner in list(document.below())[1:]:
        if inner.shape in (Shape.SET, Shape.OBJECT):
            for package, definition, keys in inner.entries:
                between = [tree.Scalar(definition.place, key) for key in inner.path[len(document.path) :]]
                document.entries.append(Entry(package, definition, [*between, *keys]))
            inner.shape, inner.entries = Shape.PACKAGE, []
