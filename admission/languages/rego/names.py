"""What a name means: a variable, an import, a rule, a function or a built-in."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from admission.base.errors import suggest
from admission.languages.rego.builtins import BUILTINS, DEPRECATED, Builtin, why_absent
from admission.languages.rego.documents import Document, Shape
from admission.languages.rego.module_parser import ROOTS
from admission.languages.rego.steps import Function, Variable
from admission.languages.rego.tree import Name, Package, Place

MAX_TERMS = 100_000


@dataclass(slots=True)
class Globals:
    """What all the modules of a program share, and what they are found to use."""

    root: Document
    host_functions: Mapping[str, Builtin]
    data_roots: Collection[str] | None
    rule_names: Mapping[tuple[str, ...], set[str]]
    """For each package, the first parts of its rules' names."""
    calls: set[str] = field(default_factory=set)
    data_paths: set[tuple[str, ...]] = field(default_factory=set)
    replaced: set[Function] = field(default_factory=set)
    """The functions that some `with` replaces."""
    terms: int = 0

    def count_terms(self, number: int, place: Place) -> None:
        """A head is compiled again for each of its bodies, and a `with` for each step that it covers."""
        self.terms += number
        if self.terms > MAX_TERMS:
            raise place.mistake(
                f"the modules have more terms than the limit of {MAX_TERMS:,}", "split the template"
            )


@dataclass(slots=True)
class Scope:
    """The variables of one body."""

    declared: dict[str, Variable] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)


class Names:
    """The names inside one clause of a rule."""

    def __init__(self, shared: Globals, package: Package) -> None:
        self.shared = shared
        self.package = package
        self.scopes = [Scope()]
        self._undeclared: dict[str, Variable] = {}

    def declare(self, node: Name) -> Variable:
        scope, variable = self.scopes[-1], Variable(node.name, node.place)
        if node.name == "_":
            return variable
        if node.name in scope.declared:
            raise node.place.mistake(
                f"the variable {node.name!r} is declared above", "use another name, or compare with '=='"
            )
        if node.name in scope.used:
            raise node.place.mistake(
                f"the variable {node.name!r} is used above its declaration", "move this line up"
            )
        if node.name in ROOTS and self.package.is_v1:
            raise node.place.mistake(f"a variable cannot be named {node.name!r}", "rename it")
        scope.declared[node.name] = variable
        return variable

    def declared(self, name: str) -> Variable | None:
        return next((scope.declared[name] for scope in self.scopes[::-1] if name in scope.declared), None)

    def resolve(self, node: Name) -> Variable | tuple[str, ...]:
        """A variable, or a path that begins with `input` or `data`."""
        if node.name == "_":
            return Variable("_", node.place)
        if found := self.declared(node.name) or self._global(node.name):
            return found
        self.scopes[-1].used.add(node.name)
        return self._undeclared.setdefault(node.name, Variable(node.name, node.place))

    def _global(self, name: str) -> tuple[str, ...] | None:
        if name in self.package.imports:
            return self.package.imports[name]
        if name in self.shared.rule_names[self.package.name]:
            return ("data", *self.package.name, name)
        return (name,) if name in ROOTS else None

    def find_function(self, name: tuple[str, ...]) -> Function | None:
        path = (*(self._global(name[0]) or ("",)), *name[1:])
        document = self.shared.root.find(path[1:]) if path[0] == "data" else None
        if document and document.shape in (Shape.FUNCTION, Shape.VALUE):
            return document
        return self.shared.host_functions.get(".".join(name)) or BUILTINS.get(".".join(name))

    def function(self, name: tuple[str, ...], place: Place) -> Function:
        function, text = self.find_function(name), ".".join(name)
        if function is None:
            if reason := why_absent(text):
                raise place.mistake(f"the built-in {text} is not supported", reason)
            own = [one.name.rpartition(".")[2] for one in self.shared.root.below() if one.arity]
            known = [*BUILTINS, *self.shared.host_functions, *own]
            near = suggest(text, known)
            fix = near if near.endswith("?") and repr(text) not in near else "define it, or import its lib"
            raise place.mistake(f"there is no function {text}", fix)
        if isinstance(function, Builtin):
            if self.package.is_v1 and text in DEPRECATED:
                raise place.mistake(f"Rego v1 does not have {text}", f"use {DEPRECATED[text]}")
            self.shared.calls.add(text)
        return function
