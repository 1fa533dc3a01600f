"""Turns the rules of every document into ordered steps, and refuses recursion."""

from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from admission.languages.rego.documents import Document, Shape
from admission.languages.rego.lowering import Lowering
from admission.languages.rego.names import Globals
from admission.languages.rego.ordering import order
from admission.languages.rego.steps import Chain, Clause, Constant, Plan, Read, Variable
from admission.languages.rego.tree import Place


def plan_all(shared: Globals) -> dict[Document, Plan]:
    plans: dict[Document, Plan] = {}
    needs: dict[Document, dict[Document, Place | None]] = {}
    for document in shared.root.below():
        needs[document] = dict.fromkeys(document.parts())
        if document.entries:
            plans[document] = _plan(document, shared, needs[document])
    _refuse_recursion(needs)
    return plans


def _plan(document: Document, shared: Globals, needs: dict[Document, Place | None]) -> Plan:
    plan = Plan([Variable() for _ in range(document.arity)])
    for entry in document.entries:
        definition = entry.definition
        chain = Chain(definition.place, [], definition.is_member)
        for branch in definition.branches:
            lowering = Lowering(shared, entry)
            try:
                clause = lowering.clause(branch, plan.params)
            except RecursionError:
                raise definition.place.mistake(
                    "this rule chains too many operations", "move some into a variable"
                ) from None
            order(clause.body, [*clause.keys, clause.value], set(plan.params), definition.place)
            chain.clauses.append(clause)
            needs.update(lowering.needs)
        if definition.is_default:
            plan.default = chain
        else:
            plan.chains.append(chain)
    # A rule such as `p.a := 1` is a field of the object that `p[x]` builds.
    for inner in list(document.below())[1:]:
        if inner.shape is Shape.VALUE:
            keys, value = inner.path[len(document.path) :], Variable()
            clause = Clause([Read(value, inner, [])], [*map(Constant, keys)], value)
            plan.chains.append(Chain(inner.entries[0].definition.place, [clause], False))
    return plan


def _refuse_recursion(needs: dict[Document, dict[Document, Place | None]]) -> None:
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        circle: list[Document] = error.args[1][::-1]
        place = next(filter(None, (needs[user][used] for user, used in pairwise(circle))))
        raise place.mistake(
            f"a rule depends on itself: {' -> '.join(document.name for document in circle)}",
            "Rego has no recursion; use walk or graph.reachable",
        ) from None
