"""A review's namespace: its object, and whether Config or the ignore label leaves it out."""

from collections.abc import Callable
from functools import lru_cache

from admission.base.errors import LookupFailed
from admission.base.wildcard import compile_wildcards
from admission.cluster.door import Door
from admission.cluster.no_cluster import NAME_LABEL
from admission.cluster.queries import Get
from admission.cluster.surveys import Manifests
from admission.kube.review import Review
from admission.kube.selectors import labels_of
from admission.policies.gatekeeper.config import Config, Process
from admission.policies.gatekeeper.inventory import given_namespace
from admission.policies.gatekeeper.names import IGNORE_LABEL
from admission.policies.gatekeeper.requests import AUDIT, GATOR, WEBHOOK, point_of
from admission.rule import Match
from admission.values import JsonObject


def namespace_object(review: Review, door: Door) -> JsonObject | None:
    """None for an object outside namespaces, and in `test` and `apply` for one that no file holds."""
    if not review.route.namespaced:
        return None
    if point_of(review) is GATOR:
        manifests = door.ask(Manifests())
        if (found := given_namespace(manifests["objects"], review.namespace)) or manifests["complete"]:
            return found
    return door.namespace(review.namespace)


def namespace_labels(review: Review, door: Door) -> JsonObject:
    name = review.namespace
    if (found := namespace_object(review, door)) is None and name != "default":
        cause = f"a namespaceSelector needs the Namespace {name!r}"
        raise LookupFailed(f"{cause}; add it to the manifests, or to the case's inventory")
    return {NAME_LABEL: name} | labels_of(found)


def leaving_out(config: Config, at_admission: Process) -> Match:
    """Says why the review's namespace is left out. As in Gatekeeper, the label does not stop an audit."""
    admitted, audited = (compile_wildcards(config.excluded(one)) for one in (at_admission, "audit"))
    excludes: dict[str, Callable[[str], bool]] = {WEBHOOK: admitted, GATOR: admitted, AUDIT: audited}

    def why(review: Review, door: Door) -> str | None:
        route, point = review.route, point_of(review)
        if not route.namespaced and not route.is_namespace:
            return None
        name = route.namespace or review.name
        if excludes[point](name):
            return f"Config excludes the namespace {name}"
        if point is WEBHOOK:
            namespace = door.ask(_lookup(name)) if route.namespaced else review.subject
            if IGNORE_LABEL in labels_of(namespace):
                return f"the namespace {name} has the label {IGNORE_LABEL}"
        return None

    return why


@lru_cache(maxsize=4096)
def _lookup(namespace: str) -> Get:
    return Get("v1", "namespaces", "", namespace, dispensable=True)
