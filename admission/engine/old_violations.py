"""All that a rule finds wrong with an object, each with its place, to tell an update's own from the old.

A reply needs only a pattern's first mismatch, so checks list the rest only for a review that asks.
"""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from admission.cluster.door import Door
from admission.kube.old_places import Counterparts
from admission.kube.review import Review
from admission.rule import Evaluate, Outcome, Status, Violation
from admission.values import Json, Path, parse_path


class Fault(NamedTuple):
    check: Hashable
    """Which part of the rule is broken. It is the same for the same fault of the old object and the new."""
    path: Path
    describe: Callable[[], Violation]
    vague: bool = False
    """Whether the cause may lie anywhere below the path, as it does for a condition on a whole list."""
    value: Json = None
    """What is wrong at the path, if a value is. Another value there is another violation."""


@dataclass(slots=True)
class Inspection:
    outcome: Outcome
    faults: list[Fault] = field(default_factory=list)


def wanted_faults(review: Review) -> list[Fault] | None:
    """The list that a check which has failed adds to, if this review asks for one."""
    faults: list[Fault] | None = review.memo.get(Fault)
    return faults


def inspect(evaluate: Evaluate, review: Review, door: Door) -> Inspection:
    """A rule that lists no faults has one for each violation. Raises what `evaluate` raises."""
    own = review.replace()
    faults: list[Fault] = []
    own.memo[Fault] = faults
    try:
        outcome = evaluate(own, door)
    finally:
        own.forget()
    if outcome.status is not Status.FAIL:
        return Inspection(outcome)
    plain = (Fault(None, parse_path(one.place), partial(_itself, one)) for one in outcome.violations)
    return Inspection(outcome, faults or list(plain))


def added_faults(before: Inspection, after: Inspection, counterparts: Counterparts) -> list[Fault]:
    had: Counter[tuple[Hashable, Path | None]] = Counter((one.check, one.path) for one in before.faults)
    added = []
    for fault in after.faults:
        key = fault.check, counterparts.old_path(fault.path)
        had[key] -= 1
        if had[key] < 0:
            added.append(fault)
    return added


def brings_faults(evaluate: Evaluate, unchanged: Review, update: Review, door: Door) -> bool:
    """Whether an update has a fault in a place where one that changes nothing has none."""
    before, after = inspect(evaluate, unchanged, door), inspect(evaluate, update, door)
    return bool(added_faults(before, after, Counterparts(unchanged.object, update.object)))


def _itself(violation: Violation) -> Violation:
    return violation
