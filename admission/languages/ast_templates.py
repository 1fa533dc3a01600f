"""Pieces of Python's `ast`, made from fixed templates.

A template is Python source written in a compiler. Each name in it that is one capital letter is a
hole, filled with a node or, where it stands alone as a statement, with a list of statements. Nothing an
author wrote is ever parsed as Python: it can enter only as an `ast.Constant`.
"""

import ast
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

Holes: TypeAlias = dict[str, Any]
Block: TypeAlias = list[ast.stmt]

POSITION: dict[str, Any] = {"lineno": 1, "col_offset": 0}
LOAD = ast.Load()


def expression(template: str, holes: Holes) -> ast.expr:
    node: ast.expr = _builder(template, "eval")(holes)
    return node


def statements(template: str, holes: Holes) -> Block:
    block: Block = _builder(template, "exec")(holes)
    return block


def name(identifier: str) -> ast.Name:
    return ast.Name(identifier, LOAD, **POSITION)


@cache
def _builder(template: str, mode: str) -> Callable[[Holes], Any]:
    parsed: Any = ast.parse(template, mode=mode)
    for node in ast.walk(parsed):
        # CEL keeps the line numbers above 1 for selections: see its `runtime.caught`.
        if hasattr(node, "lineno"):
            vars(node).update(POSITION, end_lineno=1, end_col_offset=0)
    return _filler(parsed.body) or (lambda _: parsed.body)


def _is_hole(part: Any) -> bool:
    return type(part) is ast.Name and len(part.id) == 1 and part.id.isupper()


def _filler(part: Any) -> Callable[[Holes], Any] | None:
    """A function that builds this part of a template, or None if it has no holes and can be shared."""
    if _is_hole(part):
        if type(part.ctx) is ast.Store:
            return lambda holes: ast.Name(holes[part.id].id, part.ctx, **POSITION)
        return lambda holes: holes[part.id]
    if type(part) in (ast.Expr, ast.Starred) and _is_hole(part.value):
        return lambda holes: holes[part.value.id]
    if type(part) is list:
        return _list_filler(part)
    if not isinstance(part, ast.AST):
        return None
    fillers = [(field, filler) for field, value in ast.iter_fields(part) if (filler := _filler(value))]
    kind, fixed = type(part), vars(part)

    def fill(holes: Holes) -> ast.AST:
        node = kind.__new__(kind)
        node.__dict__ = fields = fixed.copy()
        for field, filler in fillers:
            fields[field] = filler(holes)
        return node

    return fill if fillers else None


def _list_filler(parts: list[Any]) -> Callable[[Holes], Any] | None:
    fillers = [(part, _filler(part)) for part in parts]

    def fill(holes: Holes) -> list[Any]:
        built = []
        for part, filler in fillers:
            value = filler(holes) if filler else part
            if type(value) is list:
                built += value
            else:
                built.append(value)
        return built

    return fill if any(filler for _, filler in fillers) else None
