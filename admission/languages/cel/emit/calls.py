"""Calls of library functions. The overload is chosen by guards on whatever types are not yet known."""

import ast
from contextlib import suppress
from typing import Any

from admission.base.errors import EvaluationError
from admission.languages.ast_templates import POSITION, Block
from admission.languages.cel.checks import UNKNOWN
from admission.languages.cel.emit.code import Code, Value
from admission.languages.cel.library import Cost, Kinds, Overload
from admission.languages.cel.meter import CHARACTERS_SHIFT, SHORT_TEXT
from admission.languages.cel.objects import Opaque
from admission.languages.cel.resolved import Invoke
from admission.languages.cel.runtime import pattern
from admission.languages.cel.tree import Mistake

# cel-go words the error for these differently from the rest, and users compare messages.
_UNNAMED = frozenset({"contains", "startsWith", "endsWith", "matches"})


def invoke(code: Code, node: Invoke) -> Value:
    args = [code.atom(arg) for arg in node.args]
    fitting = [
        overload
        for overload in node.overloads
        if all(
            arg.kind is None or _accepts(param, arg.kind)
            for param, arg in zip(overload.params, args, strict=True)
        )
    ]
    if fitting and fitting[0].pure and all(arg.constant is not UNKNOWN for arg in args):
        # An error is left for evaluation, where `&&` or `||` may absorb it.
        with suppress(EvaluationError):
            return code.constant(fitting[0].run(*(arg.constant for arg in args)))
    kinds = {overload.returns for overload in fitting or node.overloads}
    result = code.temporary(kinds.pop() if len(kinds) == 1 else None)
    with code.block() as rest:
        code.add("R = V", R=result, V=_mismatch(code, node.overloads[0].name, args))
    for overload in reversed(fitting):
        guards = [
            _guard(code, param, arg)
            for param, arg in zip(overload.params, args, strict=True)
            if arg.kind is None and param is not object
        ]
        body = _call(code, node, overload, args, result)
        if guards:
            test = Value(ast.BoolOp(ast.And(), guards, **POSITION) if len(guards) > 1 else guards[0])
            with code.block() as guarded:
                code.add("if T:\n A\nelse:\n B", T=test, A=body, B=rest)
            body = guarded
        rest = body
    code.add("B", B=rest)
    return result


def _accepts(param: Kinds, kind: type) -> bool:
    if isinstance(param, tuple):
        return any(_accepts(each, kind) for each in param)
    return param is object or param is kind or (issubclass(param, Opaque) and issubclass(kind, param))


def _guard(code: Code, param: Kinds, arg: Value) -> ast.expr:
    if isinstance(param, tuple):
        return ast.BoolOp(ast.Or(), [_guard(code, each, arg) for each in param], **POSITION)
    return code.make("isinstance(A, K)" if issubclass(param, Opaque) else "type(A) is K", A=arg, K=param).node


def _mismatch(code: Code, name: str, args: list[Value]) -> Value:
    if name in _UNNAMED:
        return code.make("no_overload()")
    return code.make("no_overload(N, *A)", N=name, A=[] if name == "size" else [arg.node for arg in args])


def _call(code: Code, node: Invoke, overload: Overload, args: list[Value], result: Value) -> Block:
    passed: list[Any] = [arg.node for arg in args]
    if overload.pattern is not None:
        passed[overload.pattern] = _pattern(
            code, node.args[overload.pattern].offset, args[overload.pattern]
        ).node
    if overload.variables:
        passed.insert(0, code.make("variables").node)
    with code.block() as body:
        if overload.cost is Cost.SCAN:
            for param, arg in zip(overload.params, args, strict=True):
                if param is str and arg.constant is UNKNOWN:
                    code.add(
                        "if len(A) > L: meter.charge(len(A) >> S)", A=arg, L=SHORT_TEXT, S=CHARACTERS_SHIFT
                    )
        template = {Cost.LINEAR: "R = meter.call(F, *A)", Cost.OWN: "R = F(meter, *A)"}.get(overload.cost)
        code.add(template or "R = F(*A)", R=result, F=overload.run, A=passed)
        if overload.cost is Cost.SCAN and overload.returns is str:
            code.add("if len(R) > L: meter.hold(len(R))", R=result, L=SHORT_TEXT)
    return body


def _pattern(code: Code, offset: int, text: Value) -> Value:
    if text.constant is UNKNOWN:
        return code.make("metered_pattern(meter, T)", T=text)
    try:
        return code.constant(pattern(text.constant))
    except EvaluationError as error:
        raise Mistake(offset, str(error)) from None
