"""`validate.assert`: an assertion tree about the object, the old object and the operation."""

from itertools import islice

from admission.base.errors import EvaluationError, suggest
from admission.cluster.door import Door
from admission.kube.review import Review
from admission.policies.kyverno.assertions import compile_assertion
from admission.policies.kyverno.body import NO_VARIABLES, Run
from admission.policies.kyverno.checks import MAX_VIOLATIONS
from admission.policies.kyverno.findings import MAX_MESSAGE_LENGTH, Wording
from admission.policies.kyverno.scope import Scope, holds_secrets
from admission.policies.kyverno.site import Site
from admission.rule import PASS, Outcome, Violation, failed
from admission.values import JsonObject

_SUBJECTS = ("object", "oldObject", "operation")


def compile_assert(tree: JsonObject, wording: Wording, site: Site) -> Run:
    for key in tree:
        if key not in _SUBJECTS:
            raise site.mistake(f"nothing can be asserted of {key!r}", suggest(key, _SUBJECTS), key)
    holds = compile_assertion(tree, site.path)
    if site.template_path:
        moved = {key: part if key == "operation" else site.under_template(part) for key, part in tree.items()}
        holds = compile_assertion(moved, site.path)

    def run(review: Review, door: Door, scope: Scope = NO_VARIABLES) -> Outcome:
        subjects = {key: review.request.get(key) for key in _SUBJECTS}
        try:
            causes = [cause[:MAX_MESSAGE_LENGTH] for cause in islice(holds(subjects, door), MAX_VIOLATIONS)]
        except EvaluationError:
            if holds_secrets(review, door):
                raise EvaluationError("the assertion cannot be evaluated") from None
            raise
        if not causes:
            return PASS
        if holds_secrets(review, door):
            causes = ["the assertion does not hold"]
        message = wording.message(scope, door)
        return failed(*(Violation(f"{message} ({cause})" if message else cause) for cause in causes))

    return run
