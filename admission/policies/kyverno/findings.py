"""The words for what a rule found. All of this runs only once a check has not passed."""

from collections import deque
from collections.abc import Iterator, Sequence

from admission.base.errors import Abort
from admission.cluster.door import Door
from admission.kube.review import Review
from admission.kube.workloads import CONTAINER_LISTS
from admission.policies.kyverno.conditions import Conditions
from admission.policies.kyverno.mismatch import Mismatch
from admission.policies.kyverno.scope import Scope, holds_secrets
from admission.policies.kyverno.variables import Template
from admission.rule import Outcome, Status, Violation, failed, skipped
from admission.values import Json, JsonObject, Path, dig, dig_list, format_path

MAX_MESSAGE_LENGTH = 4096
_NO_DETAILS = "the value does not match the pattern"


class Wording:
    """The author's message, with the place and the particulars added."""

    __slots__ = ("_template",)

    def __init__(self, message: Template) -> None:
        self._template = message

    def message(self, scope: Scope, door: Door) -> str:
        return str(self._template.render(scope, door)).strip()[:MAX_MESSAGE_LENGTH]

    def outcome(self, status: Status, finding: Violation, scope: Scope, door: Door) -> Outcome:
        """For a pattern that did not pass."""
        if status is Status.SKIP:
            return skipped(f"an anchor's condition is not met: {finding}")
        if message := self.message(scope, door):
            finding = Violation(f"{message} ({finding.cause})", finding.place)
        return failed(finding)


def describe_mismatches(
    alternatives: Sequence[Sequence[Mismatch]],
    review: Review,
    door: Door,
    element: JsonObject | None,
    *,
    literal: bool,
) -> Violation:
    """Those of one pattern, or of each of several. A pattern that is not `literal` may hold a secret."""
    base, secret = path_of(review, element), holds_secrets(review, door)
    text = place = ""
    for mismatches in alternatives:
        for index, one in enumerate(mismatches):
            path = (*base, *one.path)
            cause = _NO_DETAILS if secret and not literal else one.cause(hide_value=secret)
            if not secret and (name := _container_at(review.subject, path)):
                cause = f"container {name}: {cause}"
            if text:
                text += f"{', and' if index else '; or'} {Violation(cause, format_path(path))}"
            else:
                text, place = cause, format_path(path)
    return Violation(text, place)


def _container_at(value: Json, path: Path) -> str:
    """The name of the container that the path leads into, if any."""
    for depth, key in enumerate(path[:-1]):
        if type(value) is not dict:
            break
        if key in CONTAINER_LISTS and type(index := path[depth + 1]) is int:
            own = dig_list(value, str(key))
            return str(dig(own[index], "name") or "")[:63] if index < len(own) else ""
        value = value.get(key)
    return ""


def explain_conditions(conditions: Conditions, review: Review, door: Door, scope: Scope) -> str:
    """The conditions that decided, with their values unless those may be secret."""
    try:
        deciding = conditions.explain(scope, door)
    except Abort:
        return ""  # the verdict is known, and must not turn into an error, which may be ignored
    if holds_secrets(review, door):
        return "; ".join(f"{format_path(one.path)} is {str(one.holds).lower()}" for one in deciding)
    return "; ".join(map(str, deciding))


def place_of(review: Review, element: JsonObject | None) -> str:
    return format_path(path_of(review, element))


def path_of(review: Review, element: JsonObject | None) -> Path:
    """Where a loop's element lies in the object. Expressions hand on the object's own maps, not copies."""
    if element is None:
        return ()
    if path_of not in review.memo:
        review.memo[path_of] = {}, _nearest_first(review.subject)
    # The walk goes only as far as it must, and the next element takes it up there.
    paths: dict[int, Path]
    paths, walk = review.memo[path_of]
    while id(element) not in paths and (found := next(walk, None)):
        paths[id(found[1])] = found[0]
    return paths.get(id(element), ())


def _nearest_first(root: JsonObject) -> Iterator[tuple[Path, Json]]:
    pending: deque[tuple[Path, Json]] = deque([((), root)])
    while pending:
        path, value = pending.popleft()
        yield path, value
        children = value.items() if type(value) is dict else enumerate(value)
        pending += (((*path, key), child) for key, child in children if type(child) in (dict, list))
