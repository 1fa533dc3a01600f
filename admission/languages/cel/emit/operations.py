"""Operators: the common case inline, and the general one behind it."""

from admission.languages.cel.checks import UNKNOWN
from admission.languages.cel.emit.code import Code, Value
from admission.languages.cel.runtime import NUMBERS
from admission.languages.cel.tree import Node, Operator

# An error gives way to any operand that decides the result, so it is kept until all have been tried.
ABSORB = """
try:
    B
except FAILURES:
    E = caught(misses, E)
"""
_ARITHMETIC = {"-": "subtract", "*": "multiply", "/": "divide", "%": "remainder"}
_EXACT_IN_DOUBLE = 2**53


def operation(code: Code, node: Operator) -> Value:
    symbol = node.symbol
    if symbol in ("&&", "||"):
        return _logic(code, node.operands, undecided=symbol == "&&")
    if symbol == "?:":
        return _conditional(code, *node.operands)
    if symbol == "!":
        return code.make("not V", bool, V=code.condition(node.operands[0]))
    if symbol == "neg":
        value = code.value(node.operands[0])
        return code.make("negate(V)", value.kind, V=value)
    left, right = code.atom(node.operands[0]), code.atom(node.operands[1])
    if symbol == "==":
        return _equal(code, left, right)
    if symbol == "!=":
        return code.make("not V", bool, V=_equal(code, left, right))
    if symbol == "in":
        return _membership(code, left, right)
    if symbol == "+":
        return _add(code, left, right)
    if symbol in _ARITHMETIC:
        return code.make(f"{_ARITHMETIC[symbol]}(A, B)", _shared_kind(left, right, NUMBERS), A=left, B=right)
    return _order(code, symbol, left, right)


def _logic(code: Code, operands: tuple[Node, ...], *, undecided: bool) -> Value:
    result, error = code.temporary(bool), code.temporary()
    code.add("R = U; E = None", R=result, U=undecided, E=error)
    still = result if undecided else code.make("not R", R=result)
    for position, operand in enumerate(operands):
        with code.block(1) as body:
            code.add("R = V", R=result, V=code.condition(operand))
        with code.block() as attempt:
            code.add(ABSORB, B=body, E=error)
        code.add("if S:\n B" if position else "B", S=still, B=attempt)
    code.add("if E is not None and S: raise E", E=error, S=still)
    return result


def _conditional(code: Code, condition: Node, *branches: Node) -> Value:
    test, result = code.condition(condition), code.temporary()
    blocks, kinds = [], set()
    for branch in branches:
        with code.block() as body:
            value = code.value(branch)
            code.add("R = V", R=result, V=value)
        blocks.append(body)
        kinds.add(value.kind)
    code.add("if T:\n A\nelse:\n B", T=test, A=blocks[0], B=blocks[1])
    return Value(result.node, kinds.pop() if len(kinds) == 1 else None)


def _equal(code: Code, left: Value, right: Value) -> Value:
    if left.constant is not UNKNOWN:
        left, right = right, left
    known = right.constant
    if left.constant is UNKNOWN and (known is None or type(known) is bool):
        template = "A is B"
    elif type(known) is str or (left.kind is right.kind and left.kind in (bool, int, float)):
        template = "A == B"
    elif type(known) is int and abs(known) < _EXACT_IN_DOUBLE:
        template = "A == B and type(A) is not bool" if known in (0, 1) else "A == B"
    else:
        template = "equal(meter, A, B)"
    return code.make(template, bool, A=left, B=right)


def _order(code: Code, symbol: str, left: Value, right: Value) -> Value:
    template = f"compare(A, B, F) {symbol} 0"
    if left.kind is int and right.kind is int:
        template = f"A {symbol} B"
    elif {left.kind, right.kind} <= {int, None}:
        guards = [f"type({hole}) is int" for hole, side in (("A", left), ("B", right)) if side.kind is None]
        template = f"A {symbol} B if {' and '.join(guards)} else {template}"
    return code.make(template, bool, A=left, B=right, F=f"_{symbol}_")


def _membership(code: Code, item: Value, container: Value) -> Value:
    known = container.constant
    if type(known) is list and all(type(each) is str for each in known):
        return code.make("type(I) is str and I in S", bool, I=item, S=frozenset(known))
    template = "contains(meter, C, I)"
    if item.kind in (None, str) and container.kind in (None, dict):
        guard = "type(C) is dict" if item.kind else "type(C) is dict and type(I) is str"
        template = f"I in C if {guard} else {template}"
    return code.make(template, bool, I=item, C=container)


def _add(code: Code, left: Value, right: Value) -> Value:
    kind = _shared_kind(left, right, (*NUMBERS, str, bytes, list))
    template = "add(meter, A, B)"
    if kind is str:
        # Short strings need no accounting: the operator's own unit pays for them.
        template = f"A + B if type(A) is type(B) and len(A) + len(B) < 256 else {template}"
    return code.make(template, kind, A=left, B=right)


def _shared_kind(left: Value, right: Value, kinds: tuple[type, ...]) -> type | None:
    """The class of the result, for operators that take and give one of these kinds."""
    known = {left.kind, right.kind} - {None}
    return known.pop() if len(known) == 1 and known <= set(kinds) else None
