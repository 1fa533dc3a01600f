"""The words for what a rule found. All of this runs only once a check has not passed."""

from collections.abc import Sequence

from admission.cluster.door import Door
from admission.errors import EvaluationError, describe
from admission.policies.kyverno.conditions import Conditions
from admission.policies.kyverno.mismatch import Mismatch
from admission.policies.kyverno.scope import Scope, holds_secrets
from admission.policies.kyverno.variables import Template
from admission.review import Review
from admission.rule import Outcome, Status, Violation, failed, skipped
from admission.values import Json, JsonObject, Path, format_path


class Wording:
    """The author's message, with the place and the particulars added."""

    __slots__ = ("_template",)

    def __init__(self, message: Template) -> None:
        self._template = message

    def message(self, scope: Scope, door: Door) -> str:
        return str(self._template.render(scope, door)).strip()

    def mismatched(
        self,
        mismatches: Sequence[Mismatch],
        review: Review,
        door: Door,
        scope: Scope,
        element: JsonObject | None,
        status: Status,
    ) -> Outcome:
        """For one mismatch, or one for each alternative. An error is raised."""
        base = _path_of(review, element)
        (place, detail), *others = (
            (format_path((*base, *mismatch.path)), _cause(mismatch, review, door)) for mismatch in mismatches
        )
        detail = "; or ".join((detail, *(describe(*other) for other in others)))
        if status is Status.SKIP:
            return skipped(f"an anchor's condition is not met: {describe(place, detail)}")
        message = self.message(scope, door)
        violation = Violation(f"{message} ({detail})" if message else detail, place)
        if status is Status.ERROR:
            raise EvaluationError(str(violation))
        return failed(violation)


def explain_conditions(conditions: Conditions, review: Review, door: Door, scope: Scope) -> str:
    """The conditions that decided, with their values unless those may be secret."""
    deciding = conditions.explain(scope, door)
    if holds_secrets(review, door):
        return "; ".join(f"{format_path(one.path)} is {str(one.holds).lower()}" for one in deciding)
    return "; ".join(map(str, deciding))


def place_of(review: Review, element: JsonObject | None) -> str:
    return format_path(_path_of(review, element))


def _cause(mismatch: Mismatch, review: Review, door: Door) -> str:
    # A variable may have brought a Secret's value into the pattern, so both sides are withheld.
    return "the value does not match the pattern" if holds_secrets(review, door) else mismatch.cause()


def _path_of(review: Review, element: JsonObject | None) -> Path:
    """Where a loop's element lies in the object. Expressions hand on the object's own maps, not copies."""
    if element is None:
        return ()
    if _path_of not in review.memo:
        review.memo[_path_of] = _paths_by_id(review.subject)
    path: Path = review.memo[_path_of].get(id(element), ())
    return path


def _paths_by_id(root: JsonObject) -> dict[int, Path]:
    paths: dict[int, Path] = {}
    pending: list[tuple[Path, Json]] = [((), root)]
    while pending:
        path, value = pending.pop()
        paths[id(value)] = path
        children = value.items() if type(value) is dict else enumerate(value)
        pending += (((*path, key), child) for key, child in children if type(child) in (dict, list))
    return paths
