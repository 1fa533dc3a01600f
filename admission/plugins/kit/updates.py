"""Recognising the updates that the garbage collector makes."""

from admission.kube.review import Review
from admission.values import JsonObject, dig_map, same, without

_BOOKKEEPING = ("ownerReferences", "finalizers", "managedFields", "resourceVersion", "generation", "selfLink")


def only_changes_ownership(review: Review) -> bool:
    """Whether an update changes nothing but owner references and finalizers."""
    old, new = review.old_object, review.object
    return old is not None and new is not None and same(_rest(old), _rest(new))


def _rest(obj: JsonObject) -> JsonObject:
    return obj | {"metadata": without(dig_map(obj, "metadata"), *_BOOKKEEPING)}
