"""`allowExistingViolations`: an update passes if it breaks a rule only where the object did before."""

from collections.abc import Hashable
from dataclasses import replace

from admission.base.errors import Abort, EvaluationError
from admission.cluster.door import Door
from admission.engine.old_violations import Fault, added_faults, inspect
from admission.engine.subresources.fields import Field, object_patterns
from admission.kube.old_places import Counterparts
from admission.kube.read_paths import ReadPaths
from admission.kube.review import Given, Review
from admission.policies.kyverno.checks import MAX_VIOLATIONS, NO_ELEMENT
from admission.policies.kyverno.culprits import Count, Culprits, all_items
from admission.policies.kyverno.matching import Matcher
from admission.rule import PASS, Evaluate, Outcome, Status, skipped
from admission.values import JsonObject, Path

_ALLOWED = skipped("the object broke this rule before the update, and allowExistingViolations is on")
_OF_THE_UPDATE = ("request.operation", "request.object", "request.oldObject")


def allowing_existing(evaluate: Evaluate, matcher: Matcher, paths: ReadPaths) -> Evaluate:
    """The old object is judged as if it were being created, by someone unknown."""

    def lenient(review: Review, door: Door) -> Outcome:
        if (outcome := evaluate(review, door)) is PASS:
            return outcome
        if outcome.status is not Status.FAIL or review.operation != "UPDATE" or review.old_object is None:
            return outcome
        request = review.request | {"operation": "CREATE", "object": review.old_object, "oldObject": None}
        if review.route.subresource == "ephemeralcontainers":
            request["subResource"] = ""
        before = Review(
            request, review.phase, review.given and _without_the_update(review.given), review.origin
        )
        try:
            if not matcher.covers_anyone(before, door):
                return outcome
            added = _added(evaluate, paths, before, review, door)
        except (EvaluationError, Abort):
            return outcome  # the violation is certain, and an error might be ignored
        if added is None:
            return outcome
        violations = tuple(dict.fromkeys(fault.describe() for fault in added[:MAX_VIOLATIONS]))
        return replace(outcome, violations=violations) if added else _ALLOWED

    return lenient


def _added(
    evaluate: Evaluate, paths: ReadPaths, before: Review, after: Review, door: Door
) -> list[Fault] | None:
    """The faults that the update brings, or None if the old object had none."""
    if not (had := inspect(evaluate, before, door)).faults:
        return None
    old, new = before.subject, after.subject
    if not (has := inspect(evaluate, after, door)).faults:
        return None
    counterparts = Counterparts(old, new)
    if added := added_faults(had, has, counterparts):
        return added

    def reads(path: Path) -> bool:
        return path != ("metadata", "managedFields") and paths.notices(("object", *path))

    vague = {fault.check: fault for fault in has.faults if fault.vague}
    changed = any(Field(pattern, whole, True).differs(old, new) for pattern, whole in object_patterns(paths))
    if not vague or not (
        changed or any(counterparts.old_path(one) != one for one in all_items(new, (), reads))
    ):
        return []
    for check, fault in vague.items():
        culprits = Culprits(old, _counter(evaluate, before, check, door), reads)
        if not culprits.are_all(new, _counter(evaluate, after, check, door), counterparts):
            added.append(fault)
    return added


def _counter(evaluate: Evaluate, review: Review, check: Hashable, door: Door) -> Count:
    def count(obj: JsonObject) -> int | None:
        door.deadline.check()
        try:
            found = inspect(evaluate, review.replace(object=obj), door)
        except EvaluationError:
            return None
        if found.outcome.status is Status.SKIP and found.outcome is not NO_ELEMENT:
            return None
        return sum(fault.check == check for fault in found.faults)

    return count


def _without_the_update(given: Given) -> Given:
    return lambda policy, rule: {
        name: value for name, value in given(policy, rule).items() if not name.startswith(_OF_THE_UPDATE)
    }
