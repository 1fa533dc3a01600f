"""The function under construction."""

import ast
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from admission.languages import ast_templates
from admission.languages.ast_templates import POSITION, Block
from admission.languages.cel import objects, operators, runtime
from admission.languages.cel.checks import UNKNOWN
from admission.languages.cel.meter import RATION, Meter
from admission.languages.cel.tree import Node

# Everything that generated code can name, beside the constants and functions of its own expression.
_GLOBALS: dict[str, Any] = {
    "__builtins__": {},
    "ABSENT": objects.ABSENT,
    "FAILURES": runtime.FAILURES,
    "RATION": RATION,
    **{
        part.__name__: part
        for part in (
            *(bool, dict, int, isinstance, len, list, str, type),
            *(Meter, objects.Optional, objects.Struct),
            *(runtime.caught, runtime.find, runtime.index, runtime.insert, runtime.keys, runtime.merge),
            *(runtime.metered_pattern, runtime.no_overload, runtime.pairs, runtime.put, runtime.unwrap),
            *(operators.add, operators.compare, operators.contains, operators.divide, operators.equal),
            *(
                operators.multiply,
                operators.negate,
                operators.remainder,
                operators.sort_by,
                operators.subtract,
            ),
        )
    },
}
_MAIN = """
def run(variables, deadline=None):
    M
    try:
        B
        return R
    except FAILURES:
        raise caught(misses) from None
"""
_METER = "meter = Meter(); meter.fuel = RATION; meter.spent = 0; meter.deadline = deadline"
_PART = """
def part():
    try:
        B
        return R
    except FAILURES:
        raise caught(misses) from None
T = part()
"""
# Python refuses more than 20 nested loops and `try` statements in one function.
_MAX_BLOCKS = 12


@dataclass(slots=True)
class Value:
    """A Python expression, with the class and the value of its result where they are known."""

    node: ast.expr
    kind: type | None = None
    constant: Any = UNKNOWN


class Code:
    """Emitters append statements here, and return the Value that is left to compute after them."""

    def __init__(self, emitters: Mapping[type, Callable[["Code", Any], Value]]) -> None:
        self.locals: dict[int, tuple[Value, Value | None]] = {}
        self._emitters = emitters
        self._block: Block = []
        self._depth = 0
        self._names = 0
        self._metered = False
        self._misses: dict[int, str] = {}
        self._globals = {**_GLOBALS, "misses": self._misses}

    def value(self, node: Node) -> Value:
        if self._depth < _MAX_BLOCKS:
            return self._emitters[type(node)](self, node)
        depth, self._depth = self._depth, 0
        with self.block() as body:
            inner = self.value(node)
        self._depth = depth
        result = self.temporary(inner.kind)
        self.add(_PART, B=body, R=inner, T=result)
        return result

    def atom(self, node: Node) -> Value:
        """A value that is computed now, and can be used any number of times."""
        return self.keep(self.value(node))

    def keep(self, value: Value) -> Value:
        if type(value.node) in (ast.Name, ast.Constant):
            return value
        kept = self.temporary(value.kind)
        self.add("T = V", T=kept, V=value)
        return kept

    def condition(self, node: Node) -> Value:
        value = self.value(node)
        if value.kind is bool:
            return value
        return self.make("V if type(V) is bool else no_overload()", bool, V=self.keep(value))

    def temporary(self, kind: type | None = None) -> Value:
        self._names += 1
        return Value(ast_templates.name(f"v{self._names}"), kind)

    def constant(self, value: Any) -> Value:
        if value is None or type(value) in (str, bytes, bool, int, float):
            return Value(ast.Constant(value, **POSITION), type(value), value)
        named = self.temporary(type(value))
        assert isinstance(named.node, ast.Name)
        self._globals[named.node.id] = named.constant = value
        return named

    def subscript(self, container: Value, key: str, message: str) -> Value:
        """`container[key]`, on a line of its own so that a failure can be told as `message`."""
        line = len(self._misses) + 2
        self._misses[line] = message
        index = ast.Constant(key, **POSITION)
        return Value(
            ast.Subscript(
                container.node,
                index,
                ast_templates.LOAD,
                lineno=line,
                end_lineno=line,
                col_offset=0,
                end_col_offset=0,
            )
        )

    def make(self, template: str, kind: type | None = None, /, **holes: Any) -> Value:
        return Value(ast_templates.expression(template, self._fill(template, holes)), kind)

    def add(self, template: str, /, **holes: Any) -> None:
        self._block += ast_templates.statements(template, self._fill(template, holes))

    def _fill(self, template: str, holes: dict[str, Any]) -> dict[str, Any]:
        self._metered = self._metered or "meter" in template
        for letter, part in holes.items():
            if type(part) is Value:
                holes[letter] = part.node
            elif type(part) is not list:
                holes[letter] = self.constant(part).node
        return holes

    @contextmanager
    def block(self, nesting: int = 0) -> Iterator[Block]:
        """Collect statements that will lie inside this many more loops and `try` statements."""
        outer, self._block = self._block, []
        self._depth += nesting
        yield self._block
        self._depth -= nesting
        self._block = outer

    def finish(self, result: Value) -> Any:
        meter = ast_templates.statements(_METER, {}) if self._metered else []
        body = ast_templates.statements(_MAIN, {"M": meter, "B": self._block, "R": result.node})
        exec(compile(ast.Module(body, []), "<cel>", "exec"), self._globals)
        return self._globals.pop("run")
