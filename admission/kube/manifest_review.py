"""The request that the apiserver would send for a manifest."""

from admission.kube import kinds
from admission.kube.review import Given, Phase, Review
from admission.values import Json, JsonObject, dig, dig_map

_NO_UID = "00000000-0000-0000-0000-000000000000"
_SCAN_UID = "00000000-0000-0000-0000-000000000001"


def is_admission(review: Review) -> bool:
    """Whether an apiserver sent the request. Scans, tests and `apply` make theirs from manifests."""
    return review.uid not in (_NO_UID, _SCAN_UID)


def is_scan(review: Review) -> bool:
    """Whether an existing object is checked, where `test`, `apply` and the playground stage a request."""
    return review.uid == _SCAN_UID


def manifest_review(
    manifest: JsonObject,
    phase: Phase = Phase.MUTATE,
    *,
    operation: str = "CREATE",
    old: JsonObject | None = None,
    given: Given | None = None,
    **request: Json,
) -> Review:
    """`request` overrides AdmissionRequest fields, such as `userInfo=` or `subResource=`.

    With neither `userInfo` nor `options`, nobody is asking, and the review is a scan's.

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
        "uid": _NO_UID if request.keys() & {"userInfo", "options"} else _SCAN_UID,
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
    return Review(fields | request, phase, given)
