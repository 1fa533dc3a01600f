"""What follows from looking up a Namespace or another object that a request depends on."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from admission.base.errors import EvaluationError
from admission.cluster.door import Door
from admission.kube.review import Review
from admission.plugin import RefusalStatus, Yielded
from admission.rule import Violation
from admission.values import dig_map

Setting = TypeVar("Setting")


def not_found(what: str, name: str, place: str, fix: str = "create it first") -> Iterator[Yielded]:
    """The refusal, with status 404, of a request that depends on a missing object."""
    yield Violation(f"the {what} {name!r} does not exist", place, fix)
    yield RefusalStatus(404, "NotFound")


def namespace_setting(review: Review, door: Door, key: str, read: Callable[[str], Setting]) -> Setting | None:
    """An annotation of the request's Namespace, if it is there. `read` raises ValueError for bad text."""
    annotations = dig_map(door.namespace(review.namespace), "metadata", "annotations")
    if key not in annotations:
        return None
    try:
        return read(str(annotations[key] or ""))
    except ValueError as error:
        raise EvaluationError(
            f"the annotation {key} of the namespace {review.namespace!r}: {error}"
        ) from None
