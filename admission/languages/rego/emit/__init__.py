"""Plans as Python functions, one for each rule or function. An author's text is only ever a constant."""

import ast
from collections.abc import Mapping
from dataclasses import replace

from admission.base.limits import ITEM_BYTES, MAP_BYTES
from admission.languages.ast_templates import LOAD, POSITION
from admission.languages.rego import runtime
from admission.languages.rego.documents import Document, Shape
from admission.languages.rego.emit.bodies import EMPTY, emit_addition, emit_body
from admission.languages.rego.emit.code import Code, Cursor
from admission.languages.rego.joins import JoinFinder
from admission.languages.rego.steps import Chain, Function, Plan, mentioned
from admission.languages.rego.values import Set


def emit(plans: Mapping[Document, Plan], replaced: set[Function]) -> runtime.Code:
    gathering = (one for one, plan in plans.items() if one.shape is Shape.SET and plan.only_hands_on_input())
    code = Code(replaced, {document: replace(document) for document in gathering}, JoinFinder(plans))
    for document, plan in plans.items():
        at = _begin(code, document, plan)
        if document.shape in (Shape.VALUE, Shape.FUNCTION):
            _single_value(at, plan, document.name)
        elif document.shape is Shape.SET:
            _flat(at, plan, Set)
        elif any(chain.is_member or len(chain.clauses[0].keys) > 1 for chain in plan.chains):
            _nested(at, plan)
        else:
            _flat(at, plan, dict)
    for document, twin in code.for_loops.items():
        _for_loops(_begin(code, twin, plans[document]), plans[document])
    return code.run()


def _begin(code: Code, document: Document, plan: Plan) -> Cursor:
    params = [code.fresh() for _ in plan.params]
    size = sum(1 for chain in plan.chains for clause in chain.clauses for _ in mentioned(clause.body))
    at = code.function(code.name_of(document), params, document.entries[0].definition.place, 1 + size // 8)
    at.bound.update(zip(plan.params, params, strict=True))
    return at


def _single_value(at: Cursor, plan: Plan, name: str) -> None:
    result = at.assign("UNDEFINED")
    is_final = plan.cannot_conflict()
    for chain in plan.chains:
        _chain(at, chain, result, name, is_final)
    if plan.default:
        at.add("if R is not UNDEFINED: return R", R=result)
        _chain(at, plan.default, result, name, True)
    at.add("return R", R=result)


def _chain(at: Cursor, chain: Chain, result: ast.Name, name: str, is_final: bool) -> None:
    """With `is_final`, the first solution ends the function."""
    unsolved = at.assign("True") if len(chain.clauses) > 1 else None
    for clause in chain.clauses:
        inner = at.attempt(unsolved)
        inner.place = chain.place
        (value,) = emit_body(inner, clause.body, [clause.value])
        if is_final:
            inner.add("return V", V=value)
            continue
        inner.add(
            "if R is UNDEFINED: R = V\nelse: agree(R, V, P, N)",
            R=result,
            V=value,
            P=at.code.constant(chain.place),
            N=at.code.constant(name),
        )
        if unsolved:
            inner.add("U = False", U=unsolved)


def _for_loops(at: Cursor, plan: Plan) -> None:
    """A set of parts of the input, as a loop may see it: two equal collections can both be in it.

    Most templates gather the containers in such a set, and hashing those would be a third of their work.
    """
    result = at.assign(EMPTY[Set])
    for chain in plan.chains:
        inner, (value,) = _solutions(at, chain)
        inner.hold(ITEM_BYTES)
        inner.add("R[id(V) if type(V) is dict else key_of(V)] = V", R=result, V=value)
    at.add("return checked(R)", R=result)


def _flat(at: Cursor, plan: Plan, kind: type) -> None:
    """A set, or an object whose rules each give one key."""
    at.hold(MAP_BYTES)
    result = at.assign(EMPTY[kind])
    for chain in plan.chains:
        inner, parts = _solutions(at, chain)
        emit_addition(inner, kind, result, parts)
    at.add("return checked(R)", R=result)


def _nested(at: Cursor, plan: Plan) -> None:
    nest = at.assign("Nest()")
    for chain in plan.chains:
        inner, (*keys, value) = _solutions(at, chain)
        inner.add(
            "N.add(K, V, M, P)",
            N=nest,
            K=ast.List(keys, LOAD, **POSITION),
            V=value,
            M=at.code.constant(chain.is_member),
            P=at.code.constant(chain.place),
        )
    at.add("return checked(N.root)", N=nest)


def _solutions(at: Cursor, chain: Chain) -> tuple[Cursor, list[ast.expr]]:
    inner, (clause,) = at.attempt(), chain.clauses
    inner.place = chain.place
    return inner, emit_body(inner, clause.body, [*clause.keys, clause.value])
