"""Claims and their storage classes."""

from admission.values import Json, JsonObject, dig, dig_map

STORAGE_API = "storage.k8s.io/v1"
_CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"


def class_of(claim: JsonObject | None) -> Json:
    """None if the claim does not say; "" if it asks for no class. The older annotation wins."""
    annotations = dig_map(claim, "metadata", "annotations")
    if _CLASS_ANNOTATION in annotations:
        return annotations[_CLASS_ANNOTATION] or ""
    return dig(claim, "spec", "storageClassName")
