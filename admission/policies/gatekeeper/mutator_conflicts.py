"""Mistakes that lie between mutators, found when a release is linked."""

from collections.abc import Sequence
from functools import lru_cache

from admission.base.errors import EvaluationError, PolicyError
from admission.policies.gatekeeper.locations import Item, as_pattern
from admission.policies.gatekeeper.mutators import Mutator, NeverSettles, settled

_LOCATION = ("spec", "location")
_AT_THE_END = {"ModifySet": "a list of values", "AssignImage": "text"}


def check_against(mutator: Mutator, mutators: Sequence[Mutator]) -> None:
    """`mutators` are those of the release that are not off."""
    if mutator not in mutators or not mutator.gvks:
        return
    for gvk in sorted(mutator.gvks):
        others = [other for other in mutators if other.gvks and gvk in other.gvks]
        for other in others:
            _check_shapes(mutator, other)
        together = tuple(o for o in others if not o.external and _runs_wherever(o, mutator))
        if (error := _unsettled(together)) and mutator in error.mutators:
            fix = "change one, so that it does not undo what another looks for"
            raise PolicyError(str(error), fix=fix, path=_LOCATION)


def _check_shapes(mutator: Mutator, other: Mutator) -> None:
    """Gatekeeper stops running both of such a pair."""
    theirs = _shapes(other)
    for place, shape in _shapes(mutator).items():
        if theirs.get(place, shape) != shape:
            cause = f"this takes {'.'.join(place[1:]).replace('.[]', '[]')} for {shape}"
            cause += f", and {other} takes it for {theirs[place]}"
            raise PolicyError(cause, fix="correct one of the two locations", path=_LOCATION)


@lru_cache(maxsize=1024)
def _shapes(mutator: Mutator) -> dict[tuple[str, ...], str]:
    steps = mutator.location.steps
    shapes = {
        as_pattern(steps[:depth]): "a list of maps" if isinstance(step, Item) else "a map"
        for depth, step in enumerate(steps)
    }
    if shape := _AT_THE_END.get(mutator.kind):
        shapes[as_pattern(steps)] = shape
    return shapes


def _runs_wherever(other: Mutator, mutator: Mutator) -> bool:
    match, own = other.spec.match, mutator.spec.match
    return match == own or (not match.looks_at_object and match.source in ("", "All", own.source))


@lru_cache(maxsize=64)
def _unsettled(mutators: tuple[Mutator, ...]) -> NeverSettles | None:
    """They are tried on an empty object. Those that need more to go on for ever are found in a request."""
    try:
        settled(mutators, {}, lambda mutator, obj: mutator.change_alone(obj, ""))
    except EvaluationError as error:
        return error if isinstance(error, NeverSettles) else None
    return None
