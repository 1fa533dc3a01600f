"""`allowExistingViolations`: an update passes if it breaks a rule only as the object did before."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import partial

from admission.base.errors import Abort, EvaluationError
from admission.cluster.door import Door
from admission.engine.old_violations import Fault, Inspection, added_faults, inspect
from admission.kube.finalizers import only_removes_finalizers
from admission.kube.old_places import Counterparts
from admission.kube.read_paths import ReadPaths
from admission.kube.review import Given, Review
from admission.policies.kyverno.changed_values import Edit, edits, is_read
from admission.policies.kyverno.checks import MAX_VIOLATIONS, NO_ELEMENT
from admission.policies.kyverno.culprits import MAX_EXPLANATIONS, Count, explanations, is_in_an_item
from admission.policies.kyverno.matching import Matcher
from admission.rule import PASS, Evaluate, Outcome, Status, skipped
from admission.values import JsonObject, Path, same

_ALLOWED = skipped("the object broke this rule before the update, and allowExistingViolations is on")
_OF_THE_UPDATE = ("request.operation", "request.object", "request.oldObject")


PathsOf = Callable[[Hashable], ReadPaths]
"""What the check of a vague fault reads."""


def allowing_existing(evaluate: Evaluate, matcher: Matcher, paths_of: PathsOf) -> Evaluate:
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
            added = _added(evaluate, paths_of, before, review, door)
        except (EvaluationError, Abort):
            return outcome  # the violation is certain, and an error might be ignored
        if added is None:
            return outcome
        violations = tuple(dict.fromkeys(fault.describe() for fault in added[:MAX_VIOLATIONS]))
        return replace(outcome, violations=violations) if added else _ALLOWED

    return lenient


def _added(
    evaluate: Evaluate, paths_of: PathsOf, before: Review, after: Review, door: Door
) -> list[Fault] | None:
    """The faults that the update brings or makes worse, or None if the old object had none."""
    if not (had := inspect(evaluate, before, door)).faults:
        return None
    old, new = before.subject, after.subject
    if not (has := inspect(evaluate, after, door)).faults:
        return None
    counterparts = Counterparts(old, new)
    if added := added_faults(had, has, counterparts):
        return added
    for fault, edit in _other_values(had, has, counterparts):
        if not _eases(edit, new, _counter(evaluate, after, fault.check, door)):
            added.append(fault)
    for check, fault in {fault.check: fault for fault in has.faults if fault.vague}.items():
        counts = (_counter(evaluate, review, check, door) for review in (before, after))
        paths = paths_of(check)
        can_be_old = _is_about_the_object(paths) or only_removes_finalizers(after)
        if not (can_be_old and _is_left_alone(after, paths, counterparts, *counts)):
            added.append(fault)
    return added


def _other_values(
    had: Inspection, has: Inspection, counterparts: Counterparts
) -> Iterator[tuple[Fault, Edit]]:
    values = {(fault.check, fault.path): fault.value for fault in had.faults}
    for fault in has.faults:
        was = counterparts.old_path(fault.path)
        if not fault.vague and not same(value := values[fault.check, was or ()], fault.value):
            yield fault, Edit(was, fault.path, value, fault.value)


def _is_about_the_object(paths: ReadPaths) -> bool:
    """A condition on who asks, or on nothing of the object, refuses the request, which is always new."""
    if any(pattern[:1] == ("userInfo",) for pattern in paths.values | paths.present):
        return False
    return any(paths.notices((part,)) for part in ("object", "name", "namespace"))


def _is_left_alone(
    update: Review, paths: ReadPaths, counterparts: Counterparts, count_old: Count, count_new: Count
) -> bool:
    """For a condition, which gives only true or false. What it reads may change only in blameless items."""
    old, new, reads = update.old_object or {}, update.subject, partial(is_read, paths)
    changes = [edit for edit in edits(old, new, paths, counterparts) if not _eases(edit, new, count_new)]
    if not changes:
        return True
    found = explanations(old, count_old, reads)
    if not all(culprits.are_all(new, count_new, counterparts) for culprits in found):
        return False
    if only_removes_finalizers(update):
        return True
    if found[0].left or len(found) > MAX_EXPLANATIONS:
        return False  # the cause is not known, so any change may be a second violation
    blamed = {path for culprits in found for path in culprits.paths}
    return not any(_touches(edit, blamed, counterparts) for edit in changes)


def _touches(edit: Edit, blamed: set[Path], counterparts: Counterparts) -> bool:
    """Whether it changes a culprit, or a field that no trial has cleared. A culprit may go."""
    if edit.new is None and edit.old_path in blamed:
        return False
    path = edit.old_path or counterparts.old_path((edit.new_path or ())[:-1]) or ()
    is_an_item = edit.old_path is None or is_in_an_item(path)
    return not is_an_item or any(path[:end] in blamed for end in range(1, len(path) + 1))


def _eases(edit: Edit, new: JsonObject, count: Count) -> bool:
    """Whether an amount has moved towards one that the rule allows."""
    further = edit.taken_further(new)
    return further is not None and (left := count(further)) is not None and left < (count(new) or 0)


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
