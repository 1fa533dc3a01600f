"""From a checked tree to a Python function."""

from collections.abc import Callable
from typing import Any

from admission.languages.cel import resolved, tree
from admission.languages.cel.emit import access, calls, collections, macros, operations
from admission.languages.cel.emit.code import Code, Value

_EMITTERS: dict[type, Callable[[Code, Any], Value]] = {
    tree.Literal: lambda code, node: code.constant(node.value),
    tree.Select: access.member,
    tree.Index: access.member,
    tree.Operator: operations.operation,
    tree.ListOf: collections.list_of,
    tree.MapOf: collections.map_of,
    tree.StructOf: collections.struct_of,
    resolved.Variable: access.variable,
    resolved.Local: access.local,
    resolved.Has: access.has,
    resolved.Invoke: calls.invoke,
    resolved.Macro: macros.macro,
}


def emit(root: tree.Node) -> tuple[Any, type | None]:
    """The function, and the class of its result where that is known."""
    code = Code(_EMITTERS)
    result = code.value(root)
    return code.finish(result), result.kind
