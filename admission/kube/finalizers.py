"""Recognise the update that lets an object finish being deleted."""

from admission.kube.review import Review
from admission.values import JsonObject, dig_list, dig_map, same, without


def only_removes_finalizers(review: Review) -> bool:
    if review.object is None or review.old_object is None:
        return False
    if only_removes_finalizers not in review.memo:
        review.memo[only_removes_finalizers] = _compare(review.old_object, review.object)
    return bool(review.memo[only_removes_finalizers])


def _compare(old: JsonObject, new: JsonObject) -> bool:
    before, after = _finalizers(old), _finalizers(new)
    return len(after) < len(before) and all(name in before for name in after) and same(_rest(old), _rest(new))


def _finalizers(obj: JsonObject) -> list[object]:
    # A Namespace keeps a second list, which its controller empties through `namespaces/finalize`.
    own = dig_list(obj, "spec", "finalizers") if obj.get("kind") == "Namespace" else []
    return [*dig_list(obj, "metadata", "finalizers"), *own]


def _rest(obj: JsonObject) -> JsonObject:
    """The object less its finalizers, and less what the apiserver changes by itself."""
    metadata = without(
        dig_map(obj, "metadata"), "finalizers", "managedFields", "resourceVersion", "generation"
    )
    spec = {"spec": without(dig_map(obj, "spec"), "finalizers")} if obj.get("kind") == "Namespace" else {}
    return obj | spec | {"metadata": metadata}
