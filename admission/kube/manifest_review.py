"""The request that the apiserver would send for a manifest."""

from admission.kube import kinds
from admission.kube.review import Given, Origin, Phase, Review
from admission.values import Json, JsonObject, dig, dig_map

NO_UID = "00000000-0000-0000-0000-000000000000"
"""A request must have a uid, and only an apiserver gives a real one."""


def manifest_review(
    manifest: JsonObject,
    phase: Phase = Phase.MUTATE,
    *,
    origin: Origin = Origin.SCAN,
    operation: str = "CREATE",
    old: JsonObject | None = None,
    given: Given | None = None,
    **request: Json,
) -> Review:
    """`request` overrides AdmissionRequest fields, such as `userInfo=` or `subResource=`.

    A built-in namespaced kind with no namespace lands in `default`, as with kubectl. Any other kind
    is namespaced if its manifest says so.
    """
    group, _, version = str(manifest.get("apiVersion") or "").rpartition("/")
    kind = str(manifest.get("kind") or "")
    known = kinds.by_kind(group, kind)
    name = str(dig(manifest, "metadata", "name") or "")
    namespace = str(dig(manifest, "metadata", "namespace") or "")
    if known and known.namespaced and not namespace:
        namespace = "default"
        manifest = manifest | {"metadata": dig_map(manifest, "metadata") | {"namespace": namespace}}
    elif known and not known.namespaced:
        namespace = name if kind == "Namespace" else ""
    gvk = {"group": group, "version": version, "kind": kind}
    gvr = {
        "group": group,
        "version": version,
        "resource": known.resource if known else kinds.guess_plural(kind),
    }
    fields = {
        "uid": NO_UID,
        "kind": gvk,
        "resource": gvr,
        "requestKind": request.get("kind", gvk),
        "requestResource": request.get("resource", gvr),
        "name": name,
        "namespace": namespace,
        "operation": operation,
        "userInfo": {},
        "object": None if operation == "DELETE" else manifest,
        "oldObject": old or (manifest if operation in ("UPDATE", "DELETE") else None),
        "dryRun": False,
        "options": None,
    }
    return Review(fields | request, phase, given, origin)
