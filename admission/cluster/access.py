"""Asking the cluster's authorizer what a user may do."""

from admission.cluster.door import Door
from admission.cluster.queries import Access, Read
from admission.values import JsonObject, dig

ACCESS_REVIEWS = Read("authorization.k8s.io/v1", "subjectaccessreviews", verb="create")


def may(user: JsonObject, door: Door, verb: str, **attributes: str) -> bool:
    """`user` is a request's `userInfo`; `attributes` are a SubjectAccessReview's `resourceAttributes`."""
    spec = {
        "user": user.get("username") or "",
        **{key: user[key] for key in ("uid", "groups", "extra") if user.get(key)},
        "resourceAttributes": {"verb": verb} | {key: value for key, value in attributes.items() if value},
    }
    status = door.ask(Access.of(spec))
    return dig(status, "allowed") is True
