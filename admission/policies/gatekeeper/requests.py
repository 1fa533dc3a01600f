"""A review as Gatekeeper would meet it: at which enforcement point, and with which `input.review`."""

from enum import StrEnum

from admission.kube.review import Origin, Review
from admission.values import JsonObject

SUITES_REVIEW = "gator.review"
"""The variable in which a suite gives `input.review`, which may lack what the engine routes by."""

_APISERVER = Origin.APISERVER  # reading a member from its enum is slow in Python 3.11


class Point(StrEnum):
    WEBHOOK = "validation.gatekeeper.sh"
    AUDIT = "audit.gatekeeper.sh"
    GATOR = "gator.gatekeeper.sh"


WEBHOOK, AUDIT, GATOR = Point


def point_of(review: Review) -> Point:
    """The playground acts out the webhook. `test` and `apply`, which can give variables, do gator's work."""
    if review.origin is _APISERVER:
        return WEBHOOK
    if review.origin is Origin.STAGED:
        return WEBHOOK if review.given is None else GATOR
    return AUDIT


def request_of(review: Review) -> JsonObject:
    """Gatekeeper's audit and gator check a bare object, so a template sees no operation and no user."""
    if (point := point_of(review)) is WEBHOOK:
        return review.request
    if review.given and (given := review.given("", "").get(SUITES_REVIEW)):
        request: JsonObject = given
        return request
    if point is GATOR and (review.operation != "CREATE" or review.user):
        return review.request
    return bare_request(review.subject)


def bare_request(obj: JsonObject) -> JsonObject:
    group, _, version = str(obj.get("apiVersion") or "").rpartition("/")
    metadata = obj.get("metadata")
    return {
        "uid": "",
        "kind": {"group": group, "version": version, "kind": str(obj.get("kind") or "")},
        "resource": {"group": "", "version": "", "resource": ""},
        **{
            key: metadata[key]
            for key in ("name", "namespace")
            if type(metadata) is dict and metadata.get(key)
        },
        "operation": "",
        "userInfo": {},
        "object": obj,
        "oldObject": None,
        "options": None,
    }
