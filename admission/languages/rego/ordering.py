"""Puts a body's steps in an order in which each variable gets its value before it is needed."""

from collections.abc import Iterable, Iterator, Set

from admission.base.errors import PolicyError
from admission.languages.rego import steps
from admission.languages.rego.steps import Composite, Step, Term, Variable, mentioned, variables
from admission.languages.rego.tree import Place

MAX_ROUNDS = 100


def order(body: list[Step], head: Iterable[Term], given: Set[Variable], place: Place) -> None:
    """In place. `given` are the variables of the bodies around this one that it may use."""
    head = list(head)
    known = {*given, *mentioned(body, in_scopes=False), *variables(*head)}
    bound, waiting = set(given), list(body)
    body.clear()
    for _ in range(MAX_ROUNDS):
        later = []
        for step in waiting:
            if any(_missing(step, bound, known)):
                later.append(step)
            else:
                _settle(step, bound, known, place)
                body.append(step)
        if not later:
            break
        if len(later) == len(waiting):
            raise _unsafe([one for step in later for one in _missing(step, bound, known)], later, place)
        waiting = later
    else:
        raise place.mistake(
            f"ordering this body went past the limit of {MAX_ROUNDS} rounds", "set variables before their use"
        )
    if unset := [variable for variable in variables(*head) if variable not in bound]:
        raise _unsafe(unset, [], place)


def _missing(step: Step, bound: Set[Variable], known: Set[Variable]) -> Iterator[Variable]:
    return (variable for variable in _needs(step, bound, known) if variable not in bound)


def _needs(step: Step, bound: Set[Variable], known: Set[Variable]) -> Iterator[Variable]:
    match step:
        case steps.Read():
            yield from variables(step.start)
            yield from _unmatchable(*step.path) if step.may_loop else variables(*step.path)
        case steps.Match():
            if bound >= set(variables(step.pattern)):
                yield from _unmatchable(step.value)
            else:
                yield from variables(step.value)
                yield from _unmatchable(step.pattern)
        case steps.Invoke():
            yield from variables(*step.args)
        case steps.Test():
            yield from variables(step.value)
        case steps.With():
            yield from variables(*(replacement.value for replacement in step.replacements))
            yield from _needs(step.step, bound, known)
        case steps.Negation(is_scope=False):
            own = {inner.result for inner in step.body if isinstance(inner, steps.Read | steps.Invoke)}
            yield from (variable for variable in mentioned(step.body) if variable not in own)
        case _:
            result = step.result if isinstance(step, steps.Collect) else None
            yield from (one for one in mentioned([step]) if one in known and one is not result)


def _unmatchable(*patterns: Term) -> Iterator[Variable]:
    """Matching gives no value to a variable in a set, or in an object's key."""
    for pattern in patterns:
        if not isinstance(pattern, Composite):
            continue
        if pattern.kind is list:
            yield from _unmatchable(*pattern.items)
        elif pattern.kind is dict:
            yield from variables(*pattern.items[::2])
            yield from _unmatchable(*pattern.items[1::2])
        else:
            yield from variables(pattern)


def _settle(step: Step, bound: set[Variable], known: Set[Variable], place: Place) -> None:
    """Orders what the step holds, and adds the variables that it sets."""
    match step:
        case steps.With():
            _settle(step.step, bound, known, place)
            return
        case steps.Match() if not bound >= set(variables(step.value)):
            step.pattern, step.value = step.value, step.pattern
        case steps.Negation():
            order(step.body, [], bound.intersection(mentioned([step])), place)
            return
        case steps.Collect():
            order(step.body, step.head, bound.intersection(mentioned([step])), place)
        case steps.ForAll():
            order(step.body, [], bound.intersection(mentioned([step])) | {step.key, step.value}, place)
    bound.update(mentioned([step], in_scopes=False))


def _unsafe(missing: list[Variable], waiting: list[Step], place: Place) -> PolicyError:
    """Names a variable that nothing sets, sooner than one that only waits for it."""
    assigned = {one for step in waiting if isinstance(step, steps.Match) for one in variables(step.pattern)}
    named = [variable for variable in missing if variable.name]
    variable = min(named or missing, key=lambda one: one in assigned)
    if variable.name == "_":
        fix = "a loop cannot be negated or stand alone; move it into a function or a comprehension"
    else:
        fix = "check its spelling, or set it with ':=' or 'some ... in', outside any 'not'"
    return (variable.place or place).mistake(f"the variable {variable.name!r} never gets a value", fix)
