"""Keeps users from deleting an object, or holding up its owner's deletion, through `ownerReferences`.

- Changing an existing object's owner references, even their order, takes the right to `delete` it.
- Newly setting `blockOwnerDeletion` takes the right to `update` the owner's `finalizers`. An owner of an
  unknown kind is refused, unless the user has that right on everything.

Differences from upstream:

- Rights are checked with SubjectAccessReviews. One that gets no answer follows the step's failure policy.
- Every create and update is sent to Gatehouse, unless the chain's scope is narrower.
"""

from collections.abc import Iterator

from admission.cluster.access import ACCESS_REVIEWS, may
from admission.cluster.door import Door
from admission.cluster.queries import Discover
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.plugin import Plugin
from admission.plugins.kit.config import NoConfig
from admission.plugins.kit.pods import maps_at
from admission.rule import Violation
from admission.targets import Target
from admission.values import JsonObject, dig_list, format_path

_OWNERS = ("metadata", "ownerReferences")
_ANYTHING = dict.fromkeys(("group", "version", "resource", "name"), "*")


def check(review: Review, config: NoConfig, door: Door) -> Iterator[Violation]:
    if review.operation == "UPDATE" and not _may_delete(review, door):
        yield Violation(
            "only a user who may delete this object may change its owners",
            format_path(_OWNERS),
            "leave them as they were",
        )
    blocked = {old.get("uid") for _, old in maps_at(review.old_object, *_OWNERS) if _blocks(old)}
    added = [
        (path, new)
        for path, new in maps_at(review.object, *_OWNERS)
        if _blocks(new) and new.get("uid") not in blocked
    ]
    if added and not may(review.user, door, "update", subresource="finalizers", **_ANYTHING):
        for path, owner in added:
            if cause := _obstacle(owner, review, door):
                yield Violation(cause, format_path((*path, "blockOwnerDeletion")), "remove it")


def _blocks(owner: JsonObject) -> bool:
    return owner.get("blockOwnerDeletion") is True


def _may_delete(review: Review, door: Door) -> bool:
    route = review.route
    return may(
        review.user,
        door,
        "delete",
        group=route.group,
        version=route.version,
        resource=route.resource,
        subresource=route.subresource,
        namespace=route.namespace,
        name=review.name,
    )


def _obstacle(owner: JsonObject, review: Review, door: Door) -> str | None:
    api_version, kind, name = (str(owner.get(key) or "") for key in ("apiVersion", "kind", "name"))
    if (served := door.ask(Discover(api_version, kind))) is None:
        return f"the cluster has no kind {kind} in {api_version}"
    group, _, version = api_version.rpartition("/")
    allowed = may(
        review.user,
        door,
        "update",
        group=group,
        version=version,
        resource=served["resource"],
        subresource="finalizers",
        namespace=review.namespace if served["namespaced"] else "",
        name=name,
    )
    return None if allowed else f"this takes the right to update {served['resource']}/finalizers of {name!r}"


def _ignores(review: Review, config: NoConfig) -> str | None:
    route = review.route
    if (route.group, route.resource, route.subresource) == ("", "pods", "status"):
        return "a pod's status cannot change its owners"
    if dig_list(review.object, *_OWNERS) == dig_list(review.old_object, *_OWNERS):
        return "the owner references do not change"
    return None


PLUGIN = Plugin(
    name="OwnerReferencesPermissionEnforcement",
    summary="Checks the rights that a change of owner references takes.",
    config=NoConfig,
    targets=lambda _: [Target(subresource="*")],
    paths=lambda _: in_objects("metadata.ownerReferences"),
    ignores=_ignores,
    reads=lambda _: [ACCESS_REVIEWS],
    needs_user=True,
    validate=check,
)
