"""Kubernetes' authorizer library. Each check is one SubjectAccessReview."""

import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from admission.base.errors import EvaluationError
from admission.cluster.door import Door
from admission.cluster.queries import Access
from admission.kube.review import Review
from admission.kube.service_accounts import account_groups, account_username
from admission.languages.cel import ABSENT, Library, Opaque
from admission.values import JsonObject

_NAME = re.compile(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?")

library = Library()


@dataclass(frozen=True, slots=True)
class _Question(Opaque):
    door: Door
    subject: JsonObject
    attributes: JsonObject


class PathCheck(_Question):
    type_name = "kubernetes.authorization.PathCheck"


class GroupCheck(_Question):
    type_name = "kubernetes.authorization.GroupCheck"


class ResourceCheck(_Question):
    type_name = "kubernetes.authorization.ResourceCheck"


class Authorizer(_Question):
    """Its attributes are those of the request, for `authorizer.requestResource`."""

    type_name = "kubernetes.authorization.Authorizer"

    @classmethod
    def of(cls, review: Review, door: Door) -> Self:
        route, user = review.route, review.user
        subject = {"user": review.username} | {k: user[k] for k in ("uid", "groups", "extra") if user.get(k)}
        attributes = {
            "group": route.group,
            "resource": route.resource,
            "subresource": route.subresource,
            "namespace": route.namespace,
            "name": review.name,
        }
        return cls(door, subject, attributes)

    def find(self, name: str) -> Any:
        if name != "requestResource":
            return ABSENT
        return ResourceCheck(self.door, self.subject, self.attributes)


@dataclass(frozen=True, slots=True)
class Decision(Opaque):
    allowed: bool
    reason: str
    error: str

    type_name = "kubernetes.authorization.Decision"


def _filled(what: str, text: str) -> str:
    if not text.strip():
        raise EvaluationError(f"{what} must not be empty")
    return text


@library.method("serviceAccount", Authorizer, str, str, returns=Authorizer)
def service_account(authorizer: Authorizer, namespace: str, name: str) -> Authorizer:
    if not (_NAME.fullmatch(namespace) and _NAME.fullmatch(name)):
        raise EvaluationError("invalid service account namespace or name")
    subject = {"user": account_username(namespace, name), "groups": account_groups(namespace)}
    return replace(authorizer, subject=subject)


@library.method("path", Authorizer, str, returns=PathCheck)
def path(authorizer: Authorizer, text: str) -> PathCheck:
    return PathCheck(authorizer.door, authorizer.subject, {"path": _filled("path", text)})


@library.method("group", Authorizer, str, returns=GroupCheck)
def group(authorizer: Authorizer, name: str) -> GroupCheck:
    return GroupCheck(authorizer.door, authorizer.subject, {"group": name})


@library.method("resource", GroupCheck, str, returns=ResourceCheck)
def resource(check: GroupCheck, name: str) -> ResourceCheck:
    return ResourceCheck(
        check.door, check.subject, check.attributes | {"resource": _filled("resource", name)}
    )


def _narrowed(field: str, check: ResourceCheck, text: str) -> ResourceCheck:
    value = {"rawSelector": text} if text and field.endswith("Selector") else text
    return replace(check, attributes=check.attributes | {field: value})


for _field in ("subresource", "namespace", "name", "fieldSelector", "labelSelector"):
    library.method(_field, ResourceCheck, str, returns=ResourceCheck)(partial(_narrowed, _field))


@library.method("check", (PathCheck, ResourceCheck), str, returns=Decision)
def check(question: PathCheck | ResourceCheck, verb: str) -> Decision:
    attributes = {key: value for key, value in question.attributes.items() if value} | {"verb": verb}
    field = "nonResourceAttributes" if type(question) is PathCheck else "resourceAttributes"
    status = question.door.ask(Access.of(question.subject | {field: attributes}))
    return Decision(
        status.get("allowed") is True, status.get("reason", ""), status.get("evaluationError", "")
    )


library.method("allowed", Decision, returns=bool)(lambda decision: decision.allowed)
library.method("reason", Decision, returns=str)(lambda decision: decision.reason)
library.method("errored", Decision, returns=bool)(lambda decision: bool(decision.error))
library.method("error", Decision, returns=str)(lambda decision: decision.error)
