"""Replies, checked as the apiserver checks them. A fault is a failed call, and its error quotes nothing."""

import base64
from typing import Any, TypeVar

from pydantic import ConfigDict, Field, ValidationError

from admission.base import go_json
from admission.base.errors import LookupFailed
from admission.base.limits import MAX_DEPTH, too_deep
from admission.documents.schema import Spec
from admission.plugins.outside_webhooks.queries import HookCall
from admission.values import JsonObject, without

GROUP = "admission.k8s.io"


class _Part(Spec):
    model_config = ConfigDict(extra="ignore", strict=True)


class _Status(_Part):
    code: int = 0
    reason: str = ""
    message: str = ""
    details: dict[str, Any] | None = None


class _Response(_Part):
    uid: str = ""
    allowed: bool = False
    status: _Status | None = None
    patch: str = ""
    patch_type: str | None = None
    warnings: list[str | None] = Field(default_factory=list)
    audit_annotations: dict[str, str | None] = Field(default_factory=dict)


class _AdmissionReview(_Part):
    api_version: str = ""
    kind: str = ""
    response: _Response | None = None


class _ImageStatus(_Part):
    allowed: bool = False
    reason: str = ""
    audit_annotations: dict[str, str] = Field(default_factory=dict)


class _ImageReview(_Part):
    status: _ImageStatus = Field(default_factory=lambda: _ImageStatus.model_validate({}))


Model = TypeVar("Model", bound=_Part)


def hook_response(body: bytes, call: HookCall, uid: str) -> JsonObject:
    review = _parse(_AdmissionReview, body)
    if (response := review.response) is None:
        raise _invalid("it has no response")
    try:
        patch = base64.b64decode(response.patch.replace("\n", "").replace("\r", ""), validate=True)
    except ValueError:
        raise _invalid("its patch is not base64") from None
    if call.version == "v1":
        _check_v1(review, response, call, uid)
    answer = without(response.model_dump(by_alias=True, exclude_defaults=True), "uid", "patch", "patchType")
    if patch and call.mutating and response.allowed:
        if call.version == "v1" and response.patch_type != "JSONPatch":
            raise _invalid("its patchType is not JSONPatch")
        answer["patch"] = _decode(patch, "its patch") or []
        if type(answer["patch"]) is not list or any(type(item) is not dict for item in answer["patch"]):
            raise _invalid("its patch is not a list of operations")
    return {"allowed": False} | answer


def image_status(body: bytes) -> JsonObject:
    return _parse(_ImageReview, body).status.model_dump(by_alias=True)


def _check_v1(review: _AdmissionReview, response: _Response, call: HookCall, uid: str) -> None:
    if response.uid != uid:
        raise _invalid("its response.uid is not the request's")
    if (review.api_version, review.kind) != (f"{GROUP}/v1", "AdmissionReview"):
        raise _invalid(f"it is not an AdmissionReview of {GROUP}/v1")
    if not call.mutating and (response.patch or response.patch_type is not None):
        raise _invalid("a validating webhook may give no patch and no patchType")
    if bool(response.patch) != (response.patch_type is not None) or response.patch_type == "":
        raise _invalid("patch and patchType must come together")


def _parse(model: type[Model], body: bytes) -> Model:
    try:
        return model.model_validate(_decode(body, "it"))
    except ValidationError as error:
        # Deeper than this, a location may hold the reply's own keys.
        place = ".".join(map(str, error.errors()[0]["loc"][:2]))
        raise _invalid(f"{place} has the wrong type" if place else "it is not a JSON object") from None


def _decode(text: bytes, what: str) -> Any:
    try:
        value = go_json.loads(text)
    except ValueError:
        raise _invalid(f"{what} is not JSON") from None
    if too_deep(value):
        raise _invalid(f"{what} is past the limit of {MAX_DEPTH} levels")
    return value


def _invalid(cause: str) -> LookupFailed:
    return LookupFailed(f"the reply is invalid: {cause}")
