"""A manifest as the apiserver hands it to admission, once it has decoded it into its own types.

Charts render `annotations:` with nothing below it, and leave out a pod template's `metadata`. No webhook
meets either, so `test`, `apply` and the playground must not.
"""

from admission.kube import kinds
from admission.kube.text_maps import TEXT_MAPS, TEXT_MAPS_OF_DATA
from admission.kube.workloads import TEMPLATE_PATHS
from admission.values import Json, JsonObject, dig, dig_map, with_value

# Parts of these built-in kinds are kept as they were written.
_FREE_FORM = frozenset({"ControllerRevision", "CustomResourceDefinition"})
# The apiserver writes these fields even when they are null, and policies test for that.
_KEPT_NULL = {"Role": ("rules",), "ClusterRole": ("rules",), "EndpointSlice": ("endpoints", "ports")}


def as_decoded(manifest: JsonObject) -> JsonObject:
    """Below a custom resource's `metadata` only, since its schema may allow nulls elsewhere."""
    group, kind = str(manifest.get("apiVersion") or "").rpartition("/")[0], str(manifest.get("kind"))
    if kind in _FREE_FORM or not kinds.by_kind(group, kind):
        metadata = dig_map(manifest, "metadata")
        return manifest | {"metadata": _without_nulls(metadata)} if metadata else manifest
    decoded: JsonObject = _without_nulls(manifest, TEXT_MAPS | TEXT_MAPS_OF_DATA)
    decoded |= {field: None for field in _KEPT_NULL.get(kind, ()) if field not in decoded}
    template = TEMPLATE_PATHS.get((group, kind), ())
    for end, key in enumerate(template, 1):
        holder = dig(decoded, *template[:end])
        if key != "spec" and type(holder) is dict and "metadata" not in holder:
            decoded = with_value(decoded, template[:end], {"metadata": {}, **holder})
    return decoded


def _without_nulls(value: Json, text_maps: frozenset[str] = TEXT_MAPS) -> Json:
    """In a map of text, a null is the empty text, and its key stays."""
    if type(value) is list:
        return [_without_nulls(item) for item in value]
    if type(value) is not dict:
        return value
    kept: JsonObject = {}
    for key, child in value.items():
        if type(child) is str:
            kept[key] = child
        elif key in text_maps and type(child) is dict:
            if child:
                kept[key] = {name: "" if text is None else text for name, text in child.items()}
        elif child is not None:
            kept[key] = _without_nulls(child)
    return kept
