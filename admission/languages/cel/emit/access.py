"""Variables, fields and indexes."""

from admission.languages.cel.emit.code import Code, Value
from admission.languages.cel.objects import Optional
from admission.languages.cel.resolved import Has, Local, Variable
from admission.languages.cel.tree import Index, Node, Select


def variable(code: Code, node: Variable) -> Value:
    return code.subscript(code.make("variables"), node.name, f"no such attribute(s): {node.name}")


def local(code: Code, node: Local) -> Value:
    value, error = code.locals[node.number]
    if error:
        code.add("if E is not None: raise E", E=error)
    return value


def member(code: Code, node: Select | Index) -> Value:
    if is_optional_chain(node):
        return code.make("Optional(V)", Optional, V=contents(code, node))
    container = code.value(node.operand)
    if isinstance(node, Select) and container.kind is None:
        return code.subscript(container, node.field, f"no such key: {node.field}")
    container, key = code.keep(container), _key(code, node)
    if container.kind is None and type(key.constant) is str:
        return code.subscript(container, key.constant, f"no such key: {key.constant}")
    template = "index(C, K)"
    if key.kind is int and container.kind in (None, list):
        template = "C[K] if type(C) is list and 0 <= K < len(C) else index(C, K)"
    elif key.kind in (None, str) and container.kind in (None, dict):
        template = "C[K] if type(K) is str and type(C) is dict and K in C else index(C, K)"
    return code.make(template, C=container, K=key)


def has(code: Code, node: Has) -> Value:
    container = contents(code, node.operand) if is_optional_chain(node.operand) else code.value(node.operand)
    template = "K in C if type(C) is dict else find(C, K) is not ABSENT"
    return code.make(template, bool, C=code.keep(container), K=node.field)


def is_optional_chain(node: Node) -> bool:
    while isinstance(node, Select | Index):
        if node.optional:
            return True
        node = node.operand
    return False


def contents(code: Code, node: Node) -> Value:
    """What an optional holds, or ABSENT. A chain such as `a.?b.c` makes no Optional on the way."""
    if not (isinstance(node, Select | Index) and is_optional_chain(node)):
        return code.make("unwrap(V)", V=code.value(node))
    chained = is_optional_chain(node.operand)
    container = code.keep(contents(code, node.operand) if chained else code.value(node.operand))
    key = _key(code, node)
    if key.kind is not str:
        return code.make("find(C, K)", C=container, K=key)
    otherwise = "ABSENT if C is ABSENT else find(C, K)" if chained else "find(C, K)"
    return code.make(f"C.get(K, ABSENT) if type(C) is dict else {otherwise}", C=container, K=key)


def _key(code: Code, node: Select | Index) -> Value:
    return code.constant(node.field) if isinstance(node, Select) else code.atom(node.index)
