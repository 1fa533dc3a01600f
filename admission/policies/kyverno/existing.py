"""`allowExistingViolations`: an object that broke a rule before the update can still be updated."""

from admission.cluster.door import Door
from admission.errors import EvaluationError
from admission.policies.kyverno.matching import Matcher
from admission.review import Given, Review
from admission.rule import Evaluate, Outcome, Status, skipped

_ALLOWED = skipped("the object broke this rule before the update, and allowExistingViolations is on")
_OF_THE_UPDATE = ("request.operation", "request.object", "request.oldObject")


def allowing_existing(evaluate: Evaluate, matcher: Matcher) -> Evaluate:
    """The old object is judged as if it were being created, by someone unknown."""

    def lenient(review: Review, door: Door) -> Outcome:
        outcome = evaluate(review, door)
        if outcome.status is not Status.FAIL or review.operation != "UPDATE" or review.old_object is None:
            return outcome
        request = review.request | {"operation": "CREATE", "object": review.old_object, "oldObject": None}
        if review.route.subresource == "ephemeralcontainers":
            request["subResource"] = ""
        before = Review(request, review.phase, review.given and _without_the_update(review.given))
        try:
            had_it = matcher.covers_anyone(before, door) and evaluate(before, door).status is Status.FAIL
        except EvaluationError:
            return outcome
        return _ALLOWED if had_it else outcome

    return lenient


def _without_the_update(given: Given) -> Given:
    return lambda policy, rule: {
        name: value for name, value in given(policy, rule).items() if not name.startswith(_OF_THE_UPDATE)
    }
