"""Ordered steps as straight Python: a test for each condition, and a `for` for each loop."""

import ast
from collections import Counter

from admission.base.limits import ITEM_BYTES, MAP_BYTES
from admission.languages.ast_templates import LOAD, POSITION, expression
from admission.languages.rego import steps
from admission.languages.rego.builtins import Builtin
from admission.languages.rego.documents import Document
from admission.languages.rego.emit.code import Cursor
from admission.languages.rego.joins import Join
from admission.languages.rego.steps import Composite, Constant, Step, Term, Variable, mentioned, variables
from admission.languages.rego.values import Set

EMPTY: dict[type, str] = {list: "[]", dict: "{}", Set: "Set()"}
_FROM_ITEMS: dict[type, str] = {list: "V", dict: "object_of(V)", Set: "set_of(V)"}


def emit_body(at: Cursor, body: list[Step], head: list[Term]) -> list[ast.expr]:
    """Leaves the cursor where each solution arrives, and gives the values of `head` there."""
    uses = Counter([*mentioned(body), *variables(*head)])
    for position, step in enumerate(body):
        if isinstance(step, steps.Read) and (join := at.code.joins.find(body, position, at.bound.keys())):
            _read(at, step, uses, _visits(at, step, join))
        else:
            _step(at, step, uses)
    at.solved()
    return [_value(at, term) for term in head]


def emit_addition(at: Cursor, kind: type, target: ast.expr, parts: list[ast.expr]) -> None:
    at.hold(ITEM_BYTES)
    if kind is list:
        at.add("T.append(V)", T=target, V=parts[0])
    elif kind is Set:
        at.add("T[V if type(V) is str else key_of(V)] = V", T=target, V=parts[0])
    else:
        at.add("put(T, K, V, P)", T=target, K=parts[0], V=parts[1], P=at.code.constant(at.place))


def _step(at: Cursor, step: Step, uses: Counter[Variable]) -> None:
    match step:
        case steps.Read():
            _read(at, step, uses)
        case steps.Match():
            _match(at, step.pattern, _value(at, step.value))
        case steps.Invoke():
            _invoke(at, step)
        case steps.Test():
            at.fail_if("V is False", V=_named(at, _value(at, step.value)))
        case steps.Collect():
            _collect(at, step)
        case steps.Negation():
            found = at.assign("False")
            inner = at.attempt()
            emit_body(inner, step.body, [])
            inner.add("F = True", F=found)
            at.fail_if("F", F=found)
        case steps.ForAll():
            _for_all(at, step)
        case steps.With():
            outer = at.context
            pairs = [_replacement(at, replacement) for replacement in step.replacements]
            at.context = at.assign("C.replacing(*A)", C=outer, A=pairs)
            _step(at, step.step, uses)
            at.context = outer


def _replacement(at: Cursor, replacement: steps.Replacement) -> ast.expr:
    value = replacement.value
    given = at.code.constant(value) if isinstance(value, Builtin | Document) else _value(at, value)
    return expression("(T, V)", {"T": at.code.constant(replacement.target), "V": given})


def _named(at: Cursor, value: ast.expr) -> ast.expr:
    """Python warns of a literal beside `is`, or before a subscript."""
    return value if isinstance(value, ast.Name) else at.assign("V", V=value)


def _value(at: Cursor, term: Term) -> ast.expr:
    """A name or a constant, which can be used many times."""
    if isinstance(term, Variable):
        return at.bound[term]
    if isinstance(term, Constant):
        return at.code.constant(term.value)
    items = [_value(at, item) for item in term.items]
    at.hold((ITEM_BYTES if term.kind is list else MAP_BYTES) + ITEM_BYTES // 2 * len(items))
    if term.kind is dict and all(map(_is_text, items[::2])):
        return at.assign("V", V=ast.Dict([*items[::2]], items[1::2], **POSITION))
    return at.assign(_FROM_ITEMS[term.kind], V=ast.List(items, LOAD, **POSITION))


def _is_text(value: ast.expr) -> bool:
    return isinstance(value, ast.Constant) and type(value.value) is str


def _is_bound(at: Cursor, term: Term) -> bool:
    return all(variable in at.bound for variable in variables(term))


def _equality(at: Cursor, left: ast.expr, right: ast.expr) -> ast.expr:
    if isinstance(left, ast.Constant):
        left, right = right, left
    if _is_text(right):
        template = "A == B"
    elif not isinstance(right, ast.Constant):
        template = "A == B if type(A) is str else equal(A, B)"
    elif type(right.value) is int:
        template = "A == B if type(A) is int else equal(A, B)"
    else:
        template = "A is B"
    return expression(template, {"A": _named(at, left), "B": right})


def _match(at: Cursor, pattern: Term, value: ast.expr) -> None:
    if _is_bound(at, pattern):
        at.fail_if("not E", E=_equality(at, _value(at, pattern), value))
    elif isinstance(pattern, Variable):
        at.bound[pattern] = value
    else:
        assert isinstance(pattern, Composite)
        value, is_array = _named(at, value), pattern.kind is list
        parts = pattern.items if is_array else pattern.items[1::2]
        size = at.code.constant(len(parts))
        at.fail_if(f"type(V) is not {'list' if is_array else 'dict'} or len(V) != N", V=value, N=size)
        for index, part in enumerate(parts):
            if is_array:
                _match(at, part, at.assign("V[N]", V=value, N=at.code.constant(index)))
            else:
                _match(at, part, _child(at, value, _value(at, pattern.items[2 * index])))


def _child(at: Cursor, parent: ast.expr, key: ast.expr) -> ast.expr:
    template = "P.get(K, UNDEFINED) if type(P) is dict else lookup(P, K)" if _is_text(key) else "lookup(P, K)"
    child = at.assign(template, P=parent, K=key)
    at.fail_if("V is UNDEFINED", V=child)
    return child


def _visits(at: Cursor, read: steps.Read, join: Join) -> ast.expr:
    """The keys that the loop must visit, or None for all."""
    function = at.code.function(name := at.code.fresh(), [], at.place, at.weight)
    rows, inner = function.assign("[]"), function.attempt()
    uses = Counter([*mentioned(join.stored.body), *variables(join.stored.value)])
    for step in join.stored.body:
        _step(inner, step, uses)
    value, keys = _value(inner, join.stored.value), _value(inner, Composite(list, [*join.keys]))
    inner.add("R.append((V, K))", R=rows, V=value, K=keys)
    function.add("return R", R=rows)
    _collect(at, steps.Collect(wanted := Variable(), Set, [join.wanted.value], join.wanted.body))
    root = _value(at, read.path[0])
    return at.assign("visits(C, N, F, W)", C=at.context, N=root, F=name, W=at.bound[wanted])


def _read(at: Cursor, step: steps.Read, uses: Counter[Variable], visits: ast.expr | None = None) -> None:
    is_lazy = step.start is steps.DATA
    value: ast.expr
    if isinstance(step.start, steps.Root):
        value = at.assign("C.data" if is_lazy else "C.input", C=at.context)
    elif isinstance(step.start, Document):
        document = step.start
        if step.path and not _is_bound(at, step.path[0]) and not at.is_ordered:
            document = at.code.for_loops.get(document, document)
        value = at.assign("C.value(D)", C=at.context, D=at.code.constant(document))
    else:
        value = _named(at, _value(at, step.start))
    if isinstance(step.start, steps.Root | Document) and not step.path:
        at.fail_if("V is UNDEFINED", V=value)
    for term in step.path:
        parent = value
        if _is_bound(at, term):
            key = _value(at, term)
            if is_lazy and not _is_text(key):
                key = at.assign("stored_key(P, K)", P=parent, K=key)
            value = _child(at, parent, key)
        elif isinstance(term, Variable) and uses[term] == 1 and not is_lazy and not at.is_ordered:
            at.loop("V in (P if type(P) is list else members(P))", V=(value := at.code.fresh()), P=parent)
            continue
        else:
            key, value = at.code.fresh(), at.code.fresh()
            source = "sorted_entries(P)" if at.is_ordered else "entries(P)"
            if visits:
                source = f"({source} if T is None else visited(P, T))"
                at.loop(f"K, V in {source}", K=key, V=value, P=parent, T=visits)
                visits = at.assign("T and T[K]", T=visits, K=key)
            else:
                at.loop(f"K, V in {source}", K=key, V=value, P=parent)
            _match(at, term, key)
        if is_lazy:
            at.lazy_reads.append((parent, key))
    at.bound[step.result] = at.assign("V if type(V) is dict else loaded(V)", V=value) if is_lazy else value


def _invoke(at: Cursor, step: steps.Invoke) -> None:
    function, code = step.function, at.code
    args = [_value(at, arg) for arg in step.args]
    if function in code.replaced:
        result = at.assign("C.call(F, *A)", C=at.context, F=code.constant(function), A=args)
    elif isinstance(function, Document):
        result = at.assign("F(C, *A)", F=code.name_of(function), C=at.context, A=args)
    elif function.name in ("equal", "neq"):
        at.bound[step.result] = at.assign(
            "E" if function.name == "equal" else "not E", E=_equality(at, *args)
        )
        return
    elif function.call is None:
        result = at.assign("C.ask_host(N, *A)", C=at.context, N=code.constant(function.name), A=args)
    else:
        result = at.assign("F(*A)", F=code.constant(function.call), A=args)
    at.fail_if("V is UNDEFINED", V=result)
    if isinstance(function, Builtin) and function.is_relation:
        results, result = result, code.fresh()
        at.loop("V in R", V=result, R=results)
    at.bound[step.result] = result


def _lift(at: Cursor, step: Step, own: list[Variable]) -> tuple[Cursor, ast.Name, list[ast.expr]]:
    """Begins a function for a body inside this one. Gives it, and the values to pass before `own`."""
    outer = [variable for variable in dict.fromkeys(mentioned([step])) if variable in at.bound]
    params = {variable: at.code.fresh() for variable in (*outer, *own)}
    name = at.code.fresh()
    inner = at.code.function(name, list(params.values()), at.place, at.weight)
    inner.bound.update(params)
    return inner, name, [at.bound[variable] for variable in outer]


def _collect(at: Cursor, step: steps.Collect) -> None:
    function, name, args = _lift(at, step, [])
    function.hold(MAP_BYTES)
    result = function.assign(EMPTY[step.kind])
    function.is_ordered = step.kind is list
    inner = function.attempt()
    emit_addition(inner, step.kind, result, emit_body(inner, step.body, step.head))
    function.add("return checked(R)", R=result)
    at.bound[step.result] = at.assign("F(C, *A)", F=name, C=at.context, A=args)


def _for_all(at: Cursor, step: steps.ForAll) -> None:
    function, name, args = _lift(at, step, [step.key, step.value])
    inner = function.attempt()
    emit_body(inner, step.body, [])
    inner.add("return True")
    domain, key, value = _named(at, _value(at, step.domain)), at.code.fresh(), at.code.fresh()
    holds = at.assign("type(D) in (list, dict, Set)", D=domain)
    at.add(
        "for K, V in entries(D):\n if not F(C, *A, K, V):\n  H = False\n  break",
        K=key,
        V=value,
        D=domain,
        F=name,
        C=at.context,
        A=args,
        H=holds,
    )
    at.fail_if("not H", H=holds)
