"""Tell the apiserver's second mutating call from its first, for mutators with `reinvocationPolicy: Never`.

Nothing in a review says which call it is. So a hook that is never called again puts an annotation on the
object, and the hook right after it takes the annotation off. When that hook finds none, it is called again.
"""

from admission.engine.decision import Result
from admission.engine.run import Run, Take
from admission.kube.patch import Patch
from admission.kube.review import Review
from admission.targets import WRITES
from admission.values import dig, dig_map, escape_key, with_value, without

FIRST_CALL = "gatehouse.dev/first-call"
REINVOKED = "gatehouseReinvoked"
"""A field that is added to the request of a second call. It is recorded with it, so a replay repeats it."""

_ANNOTATIONS = "/metadata/annotations"
_ANNOTATION = f"{_ANNOTATIONS}/{escape_key(FIRST_CALL)}"


def announcing_patch(review: Review) -> Patch:
    if not _takes_annotations(review):
        return []
    if dig(review.object, "metadata", "annotations"):
        return [{"op": "add", "path": _ANNOTATION, "value": "true"}]
    return [{"op": "add", "path": _ANNOTATIONS, "value": {FIRST_CALL: "true"}}]


def without_announcement(review: Review) -> tuple[Review, Patch]:
    """What the mutators are given, and the patch that must go before theirs."""
    if not _takes_annotations(review):
        return review, []
    metadata = dig_map(review.object, "metadata")
    if FIRST_CALL not in (annotations := dig_map(metadata, "annotations")):
        return as_reinvoked(review), []
    if others := without(annotations, FIRST_CALL):
        metadata, path = metadata | {"annotations": others}, _ANNOTATION
    else:
        metadata, path = without(metadata, "annotations"), _ANNOTATIONS
    obj = with_value(review.object, ("metadata",), metadata)
    return review.replace(object=obj), [{"op": "remove", "path": path}]


def as_reinvoked(review: Review) -> Review:
    return review.replace(**{REINVOKED: True})


def only_in_first_call(inner: Take) -> Take:
    def take(run: Run) -> Result | None:
        return None if REINVOKED in run.review.request else inner(run)

    return take


def _takes_annotations(review: Review) -> bool:
    return review.operation in WRITES and type(dig(review.object, "metadata")) is dict
