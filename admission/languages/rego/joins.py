"""Finds the loops over `data` that an index can shorten.

    other := data.inventory.namespace[_][_].Ingress[_]
    other.spec.rules[_].host == host

The left side of that test follows from `data` alone, so it is worked out once for all the objects. The loop
then visits only those that can pass. It still runs every step for them, so the index decides nothing.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from admission.languages.rego import steps
from admission.languages.rego.builtins import BUILTINS, Builtin
from admission.languages.rego.documents import Document
from admission.languages.rego.steps import Constant, Plan, Step, Term, Variable, mentioned, variables

MAX_STEPS = 200
"""How far below the loop its test may be."""


class Side(NamedTuple):
    body: list[Step]
    value: Term


class Join(NamedTuple):
    keys: list[Variable]
    """Those that the loop sets, from the outside in."""
    stored: Side
    """It begins with the loop, and reads nothing else."""
    wanted: Side
    """It can be run before the loop."""


class JoinFinder:
    def __init__(self, plans: Mapping[Document, Plan]) -> None:
        self._plans = plans
        self._fixed: dict[Document, bool] = {}

    def find(self, body: Sequence[Step], position: int, given: Set[Variable]) -> Join | None:
        """For the step at this position, before which the `given` variables have values."""
        read = body[position]
        if not isinstance(read, steps.Read) or read.start is not steps.DATA:
            return None
        keys = [term for term in dict.fromkeys(read.path) if isinstance(term, Variable) and term not in given]
        if not keys or not all(isinstance(term, Constant) or term in keys for term in read.path):
            return None
        stored, wanted, later = list[Step]([read]), list[Step](), body[position + 1 :][:MAX_STEPS]
        inner, outer = {*keys, read.result}, set(given)
        bound = inner | outer
        for step, following in zip(later, [*later[1:], None], strict=False):
            for left, right in _equated(step, following):
                first, second = set(variables(left)), set(variables(right))
                if first <= inner and second <= outer and not (first <= outer or second <= inner):
                    return Join(keys, Side(stored, left), Side(wanted, right))
            needs = bound.intersection(mentioned([step]))
            made = set(mentioned([step], in_scopes=False)) - bound
            bound |= made
            if needs <= inner and self._is_fixed(step):
                stored.append(step)
                inner |= made
            if needs <= outer and _is_harmless(step):
                wanted.append(step)
                outer |= made
        return None

    def _is_fixed(self, step: Step) -> bool:
        """Whether it does the same in every evaluation, given the same variables."""
        match step:
            case steps.Read(start=Document() as document) | steps.Invoke(function=Document() as document):
                return self._is_fixed_rule(document)
            case steps.Read(start=steps.Root()) | steps.With():
                return False
            case steps.Collect() | steps.Negation() | steps.ForAll():
                return all(map(self._is_fixed, step.body))
        return _is_harmless(step)

    def _is_fixed_rule(self, document: Document) -> bool:
        if document not in self._fixed:
            plan = self._plans.get(document)
            chains = (*plan.chains, *filter(None, [plan.default])) if plan else ()
            bodies = (step for chain in chains for clause in chain.clauses for step in clause.body)
            try:
                self._fixed[document] = bool(plan) and all(map(self._is_fixed, bodies))
            except RecursionError:
                self._fixed[document] = False
        return self._fixed[document]


def _equated(step: Step, following: Step | None) -> Iterator[tuple[Term, Term]]:
    """The terms that must be equal for the body to go on, both ways round."""
    match step, following:
        case steps.Match(left, right), _:
            yield from ((left, right), (right, left))
        case steps.Invoke(result, function, [left, right]), steps.Test(tested):
            if function is BUILTINS["equal"] and tested is result:
                yield from ((left, right), (right, left))


def _is_harmless(step: Step) -> bool:
    """Whether it can run before its turn: it asks nobody, and meets no conflict."""
    match step:
        case steps.Read():
            return step.start is not steps.DATA and not isinstance(step.start, Document)
        case steps.Invoke():
            return isinstance(step.function, Builtin) and step.function.call is not None
    return isinstance(step, steps.Match | steps.Test)
