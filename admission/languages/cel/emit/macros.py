"""Macros. A comprehension is a plain loop that pays for its body at each turn."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from admission.languages.cel.emit.access import contents, is_optional_chain
from admission.languages.cel.emit.code import Code, Value
from admission.languages.cel.emit.operations import ABSORB
from admission.languages.cel.objects import Optional
from admission.languages.cel.resolved import Macro

_TURN = """
meter.fuel -= W
if meter.fuel < 0:
    meter.refuel()
"""
_HOLD = "meter.hold_turns(T, W)"


def macro(code: Code, node: Macro) -> Value:
    return _MACROS[node.name](code, node)


@contextmanager
def _loop(code: Code, node: Macro, target: Value) -> Iterator[list[Value]]:
    """What is emitted inside becomes the body of a loop. Yields the loop's variables."""
    names = [code.temporary() for _ in node.locals]
    code.locals.update((number, (name, None)) for number, name in zip(node.locals, names, strict=True))
    with code.block(1) as body:
        code.add(_TURN, W=node.weight + 1)
        yield names
    if len(names) == 1:
        code.add("for X in T if type(T) is list else keys(T):\n B", X=names[0], T=target, B=body)
    else:
        code.add("for X, Y in pairs(T):\n B", X=names[0], Y=names[1], T=target, B=body)


@contextmanager
def _filtered(code: Code, node: Macro, *, test: bool, builds: bool = False) -> Iterator[list[Value]]:
    """A loop that, with `test`, passes over items for which the first argument is false."""
    target = code.atom(node.target)
    if builds:
        code.add(_HOLD, T=target, W=node.weight + 1)
    with _loop(code, node, target) as names:
        if test:
            code.add("if not V: continue", V=code.condition(node.args[0]))
        yield names


def _quantifier(code: Code, node: Macro) -> Value:
    every = node.name == "all"
    target, result, error = code.atom(node.target), code.temporary(bool), code.temporary()
    code.add("R = U; E = None", R=result, U=every, E=error)
    with _loop(code, node, target):
        with code.block(1) as body:
            template = "if not V: R = False; E = None; break" if every else "if V: R = True; E = None; break"
            code.add(template, V=code.condition(node.args[0]), R=result, E=error)
        code.add(ABSORB + "    meter.fuel -= 50", B=body, E=error)
    code.add("if E is not None: raise E", E=error)
    return result


def _exists_one(code: Code, node: Macro) -> Value:
    count = code.temporary()
    code.add("C = 0", C=count)
    with _filtered(code, node, test=True):
        code.add("C += 1", C=count)
    return code.make("C == 1", bool, C=count)


def _to_list(code: Code, node: Macro) -> Value:
    result, keeps = code.keep(code.make("[]", list)), node.name == "filter"
    with _filtered(code, node, test=keeps or len(node.args) == 2, builds=not keeps) as names:
        code.add("R.append(V)", R=result, V=names[0] if keeps else code.value(node.args[-1]))
    if keeps:
        code.add("if len(R) > 32: meter.hold(8 * len(R))", R=result)
    return result


def _to_map(code: Code, node: Macro) -> Value:
    result = code.keep(code.make("{}", dict))
    with _filtered(code, node, test=len(node.args) == 2, builds=True) as names:
        template = "insert(R, K, V)" if node.name == "transformMap" else "merge(meter, R, V)"
        code.add(template, R=result, K=names[0], V=code.value(node.args[-1]))
    return result


def _sort_by(code: Code, node: Macro) -> Value:
    target, ranks = code.atom(node.target), code.keep(code.make("[]"))
    code.add("if type(T) is not list: no_overload()", T=target)
    code.add(_HOLD, T=target, W=node.weight + 1)
    with _loop(code, node, target):
        code.add("K.append(V)", K=ranks, V=code.value(node.args[0]))
    return code.make("sort_by(meter, T, K)", list, T=target, K=ranks)


def _bind(code: Code, node: Macro) -> Value:
    """An error in the bound value counts only where the value is used."""
    bound, error = code.temporary(), code.temporary()
    with code.block(1) as body:
        value = code.value(node.target)
        code.add("X = V", X=bound, V=value)
    code.add("E = None" + ABSORB, B=body, E=error)
    code.locals[node.locals[0]] = Value(bound.node, value.kind), error
    return code.value(node.args[0])


def _map_optional(code: Code, node: Macro) -> Value:
    inner, result = code.keep(contents(code, node.target)), code.temporary(Optional)
    code.locals[node.locals[0]] = inner, None
    with code.block() as body:
        value = code.value(node.args[0]) if node.name == "optMap" else contents(code, node.args[0])
        code.add("R = Optional(V)", R=result, V=value)
    code.add("if X is ABSENT:\n R = Optional(X)\nelse:\n B", X=inner, R=result, B=body)
    return result


def _otherwise(code: Code, node: Macro) -> Value:
    """`or` and `orValue`. As in cel-go, a receiver that is no optional is itself the result."""
    result, unwraps = code.temporary(), node.name == "orValue"
    if unwraps and is_optional_chain(node.target):
        code.add("R = V", R=result, V=contents(code, node.target))
    else:
        code.add("R = V", R=result, V=code.value(node.target))
        found = "R.value" if unwraps else "ABSENT if R.value is ABSENT else R"
        code.add(f"if type(R) is Optional: R = {found}", R=result)
    with code.block() as body:
        code.add("R = V", R=result, V=code.value(node.args[0]))
    code.add("if R is ABSENT:\n B", R=result, B=body)
    return result


def _has_value(code: Code, node: Macro) -> Value:
    return code.make("V is not ABSENT", bool, V=contents(code, node.target))


_MACROS: dict[str, Callable[[Code, Macro], Value]] = {
    "all": _quantifier,
    "exists": _quantifier,
    "exists_one": _exists_one,
    "existsOne": _exists_one,
    "filter": _to_list,
    "map": _to_list,
    "transformList": _to_list,
    "transformMap": _to_map,
    "transformMapEntry": _to_map,
    "sortBy": _sort_by,
    "bind": _bind,
    "optMap": _map_optional,
    "optFlatMap": _map_optional,
    "or": _otherwise,
    "orValue": _otherwise,
    "hasValue": _has_value,
}
