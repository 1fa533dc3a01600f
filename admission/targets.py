"""What a rule can match, as far as the route tells. The index and the registration follow from it."""

from dataclasses import dataclass
from typing import Literal

from admission.base.wildcard import wildcard_match
from admission.kube import kinds
from admission.kube.review import OPERATIONS, Route

WRITES = frozenset({"CREATE", "UPDATE"})


@dataclass(frozen=True, slots=True)
class Target:
    """Text fields are wildcard patterns.

    A rule names its `resource` or its `kind`; for a subresource the kind is the parent's, as in
    `Pod/exec`. The subresource "" is the object itself, and `*` is that or any subresource.
    `namespaces`, if any, are tested on the request's. With `equivalent`, the other versions of the
    resource count too, as under the apiserver's `matchPolicy: Equivalent`.

    A validator of updates also sees the writes through subresources that change what it reads, unless
    its target is `as_written`.
    """

    group: str = "*"
    version: str = "*"
    resource: str = "*"
    kind: str = "*"
    subresource: str = ""
    operations: frozenset[str] = WRITES
    scope: Literal["*", "Namespaced", "Cluster"] = "*"
    namespaces: tuple[str, ...] = ()
    equivalent: bool = False
    as_written: bool = False

    @property
    def follows_versions(self) -> bool:
        """Whether a request that is made in another version is to be converted for the rule."""
        return self.equivalent or self.kind != "*"

    def accepts_as_sent(self, route: Route) -> bool:
        """Whether a rule may be shown the request with no conversion."""
        return wildcard_match(self.version, route.version) and self.accepts(route)

    def accepts(self, route: Route) -> bool:
        return self.accepts_resource(route) and (
            not self.namespaces
            or any(wildcard_match(pattern, route.namespace) for pattern in self.namespaces)
        )

    def accepts_resource(self, route: Route) -> bool:
        """The part of `accepts` that is the same in every namespace."""
        return (
            route.operation in self.operations
            and wildcard_match(self.resource, route.resource)
            and wildcard_match(self.subresource, route.subresource)
            and wildcard_match(self.group, route.group)
            and self.scope in ("*", "Namespaced" if route.namespaced else "Cluster")
            and (self.kind == "*" or self._accepts_kind(route))
            and (wildcard_match(self.version, route.version) or self._is_equivalent(route))
        )

    def _accepts_kind(self, route: Route) -> bool:
        if not route.subresource:
            return wildcard_match(self.kind, route.kind)
        if parent := kinds.by_resource(route.group, route.resource):
            return wildcard_match(self.kind, parent.kind)
        # A custom resource has two subresources: `status` carries its own kind, and `scale` does not.
        if route.subresource == "scale":
            return wildcard_match(kinds.guess_plural(self.kind), route.resource)
        return wildcard_match(self.kind, route.kind)

    def _is_equivalent(self, route: Route) -> bool:
        if not self.equivalent:
            return False
        versions = [
            r.version for r in kinds.BUILT_IN if (r.group, r.resource) == (route.group, route.resource)
        ]
        # The versions of a custom resource are not known here, and a miss would admit it unchecked.
        return not versions or self.version in versions


EVERYTHING = Target(subresource="*", operations=OPERATIONS)
