"""The Python module that is being built, and the place in it where the next statement goes."""

import ast
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from admission.languages import ast_templates
from admission.languages.ast_templates import POSITION, Block
from admission.languages.rego import indexes, runtime, values
from admission.languages.rego.documents import Document
from admission.languages.rego.joins import JoinFinder
from admission.languages.rego.steps import Function, Variable
from admission.languages.rego.tree import Place

MAX_LOOPS = 18
"""Python compiles no more than 20 loops inside each other."""

_NAMES: dict[str, Any] = {
    "__builtins__": {},
    "UNDEFINED": values.UNDEFINED,
    **{one.__name__: one for one in (type, len, id, str, int, bool, list, dict)},
    **{one.__name__: one for one in (values.Set, values.LazyObject, runtime.Nest)},
    **{one.__name__: one for one in (values.equal, values.lookup, values.key_of, values.loaded)},
    **{one.__name__: one for one in (values.members, values.entries, values.sorted_entries)},
    **{one.__name__: one for one in (values.set_of, values.object_of, indexes.visits, indexes.visited)},
    **{
        one.__name__: one
        for one in (runtime.stored_key, runtime.keep, runtime.agree, runtime.put, runtime.checked)
    },
}
_BREAK, _CONTINUE = ast.Break(**POSITION), ast.Continue(**POSITION)


class Code:
    """Every identifier in it is a letter and a number."""

    def __init__(
        self, replaced: set[Function], for_loops: dict[Document, Document], joins: JoinFinder
    ) -> None:
        self.replaced = replaced
        self.for_loops = for_loops
        self.joins = joins
        self._namespace: dict[str, Any] = dict(_NAMES)
        self._functions: Block = []
        self._names: dict[Document, ast.Name] = {}
        self._numbers = count()

    def fresh(self) -> ast.Name:
        return ast_templates.name(f"v{next(self._numbers)}")

    def constant(self, value: Any) -> ast.expr:
        if value is None or type(value) in (str, int, bool):
            return ast.Constant(value, **POSITION)
        name = self.fresh()
        self._namespace[name.id] = value
        return name

    def name_of(self, document: Document) -> ast.Name:
        if document not in self._names:
            self._names[document] = self.fresh()
        return self._names[document]

    def function(self, name: ast.Name, params: list[ast.Name], place: Place, weight: int) -> "Cursor":
        """Begins a function, whose first parameter is the context."""
        (function,) = ast_templates.statements("def _(): Z", {"Z": []})
        assert isinstance(function, ast.FunctionDef)
        arguments = [ast.arg(one, **POSITION) for one in ("context", *(param.id for param in params))]
        function.name, function.args = name.id, ast.arguments([], arguments, None, [], [], None, [])
        self._functions.append(function)
        cursor = Cursor(self, function.body, place, weight)
        cursor.add("meter = context.meter")
        cursor.charge()
        return cursor

    def run(self) -> dict[Document, Any]:
        """The function of each document."""
        exec(compile(ast.Module(self._functions, []), "<rego>", "exec"), self._namespace)
        return {document: self._namespace[name.id] for document, name in self._names.items()}


@dataclass(slots=True)
class Cursor:
    """Statements follow each other in a block. One that fails leaves it, for the loop's next turn."""

    code: Code
    block: Block
    place: Place
    weight: int
    """About the work of one turn of a loop."""
    depth: int = 0
    failure: ast.stmt = _BREAK
    context: ast.expr = field(default_factory=lambda: ast_templates.name("context"))
    is_ordered: bool = False
    """Whether the order of the solutions shows, as it does in an array."""
    bound: dict[Variable, ast.expr] = field(default_factory=dict)
    lazy_reads: list[tuple[ast.expr, ast.expr]] = field(default_factory=list)
    """The object and the key of each step through `data` that led here."""

    def add(self, template: str, **holes: Any) -> None:
        self.block += ast_templates.statements(template, holes)

    def assign(self, template: str, **holes: Any) -> ast.Name:
        name = self.code.fresh()
        self.add(f"Z = {template}", Z=name, **holes)
        return name

    def fail_if(self, template: str, **holes: Any) -> None:
        self.add(f"if {template}: Z", Z=self.failure, **holes)

    def charge(self) -> None:
        self.add("meter.fuel -= W\nif meter.fuel < 0: meter.refuel()", W=self.code.constant(self.weight))

    def hold(self, size: int) -> None:
        self.add("meter.held += N", N=self.code.constant(size))

    def loop(self, header: str, **holes: Any) -> None:
        """What follows runs once for each turn."""
        self.block = self._nested(f"for {header}: Z", holes)
        self.failure = _CONTINUE
        self.depth += 1
        self.charge()

    def attempt(self, condition: ast.expr | None = None) -> "Cursor":
        """A cursor for a body that runs once. Whether it fails or not, this one goes on after it."""
        block = self._nested("while C: Z", {"C": condition or self.code.constant(True)})
        inner: Block = []
        block += [ast.If(self.code.constant(True), inner, [], **POSITION), _BREAK]
        return replace(
            self, block=inner, depth=self.depth + 1, failure=_BREAK, bound=dict(self.bound), lazy_reads=[]
        )

    def _nested(self, template: str, holes: dict[str, Any]) -> Block:
        if self.depth > MAX_LOOPS:
            raise self.place.mistake(
                f"this rule nests more loops than the limit of {MAX_LOOPS}", "move some into a function"
            )
        self.add(template, Z=[], **holes)
        loop = self.block[-1]
        assert isinstance(loop, ast.For | ast.While)
        return loop.body

    def solved(self) -> None:
        """Marks the place that a solution of the body reaches."""
        for collection, key in self.lazy_reads:
            self.add("keep(C, K)", C=collection, K=key)
