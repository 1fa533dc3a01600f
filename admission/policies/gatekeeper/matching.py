"""`match` and `applyTo`: which objects a constraint, a mutator or an expansion is for."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Literal, NamedTuple

from pydantic import Field

from admission.base.errors import PolicyError
from admission.base.wildcard import Predicate, compile_wildcards, has_wildcard, wildcard_match
from admission.cluster.door import Door
from admission.cluster.no_cluster import NAME_LABEL
from admission.documents.schema import Spec
from admission.kube import kinds
from admission.kube.read_paths import NOTHING, ReadPaths, in_objects, joined, selector_paths
from admission.kube.review import Review
from admission.kube.selectors import LabelSelector, labels_of
from admission.policies.gatekeeper.globs import Glob, matches_generated
from admission.policies.gatekeeper.namespaces import namespace_labels
from admission.targets import WRITES, Target
from admission.values import JsonObject, Path, dig

_GROUP_OF_CARRIED = {"Scale": "autoscaling", "Eviction": "policy", "TokenRequest": "authentication.k8s.io"}


class Gvk(NamedTuple):
    group: str
    version: str
    kind: str

    @classmethod
    def of(cls, review: Review) -> "Gvk":
        return cls(review.route.group, review.route.version, review.route.kind)


class ApplyTo(Spec):
    groups: tuple[str, ...] = Field(min_length=1)
    versions: tuple[str, ...] = Field(min_length=1)
    kinds: tuple[str, ...] = Field(min_length=1)

    @property
    def gvks(self) -> list[Gvk]:
        listed = product(self.groups, self.versions, self.kinds)
        return [Gvk(*one) for one in listed if not has_wildcard("".join(one))]

    def warnings(self, path: Path) -> Iterator[PolicyError]:
        if has_wildcard("".join((*self.groups, *self.versions, *self.kinds))):
            cause = "applyTo takes no wildcard, so that entry applies to nothing"
            yield PolicyError(cause, fix="name each group, version and kind", path=path)


class Kinds(Spec):
    """A list that is empty holds everything."""

    api_groups: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()


class MatchSpec(Spec):
    kinds: tuple[Kinds, ...] = ()
    scope: Literal["", "*", "Cluster", "Namespaced"] = "*"
    namespaces: tuple[Glob, ...] = ()
    excluded_namespaces: tuple[Glob, ...] = ()
    label_selector: LabelSelector | None = None
    namespace_selector: LabelSelector | None = None
    name: Glob = ""
    source: Literal["", "All", "Original", "Generated"] = "All"

    @cached_property
    def groups_and_kinds(self) -> tuple[tuple[str, str], ...]:
        """Gatekeeper reads a `*` only as a whole name."""
        entries = self.kinds or (Kinds(),)
        pairs = (pair for one in entries for pair in product(one.api_groups or "*", one.kinds or "*"))
        return tuple(dict.fromkeys(p for p in pairs if all(x == "*" or not has_wildcard(x) for x in p)))

    def has_kind(self, group: str, kind: str) -> bool:
        return any(g in ("*", group) and k in ("*", kind) for g, k in self.groups_and_kinds)

    @cached_property
    def looks_at_object(self) -> bool:
        """Whether a route that the `targets` accept can still be missed."""
        selectors = (self.label_selector, self.namespace_selector)
        return bool(
            self.namespaces
            or self.excluded_namespaces
            or self.name
            or any(s and not s.empty for s in selectors)
        )

    @cached_property
    def paths(self) -> ReadPaths:
        own_labels = self.namespace_selector if self.has_kind("", "Namespace") else None
        labels = joined(selector_paths(one) for one in (self.label_selector, own_labels) if one)
        return labels | (in_objects("metadata.name", "metadata.generateName") if self.name else NOTHING)

    def targets(self, operations: frozenset[str] = WRITES) -> tuple[Target, ...]:
        """A kind that only a subresource carries, such as PodExecOptions, counts where it is named."""
        plain = operations - {"CONNECT"}
        found = [Target(group, kind=kind, operations=plain) for group, kind in self.groups_and_kinds if plain]
        named = {kind for _, kind in self.groups_and_kinds}
        for served in kinds.SERVED:
            for subresource, carried in served.subresources.items():
                operation = _operation_with(carried)
                if (
                    carried in named - {served.kind}
                    and operation in operations
                    and self.has_kind(_GROUP_OF_CARRIED.get(carried, ""), carried)
                ):
                    only = frozenset({operation})
                    found.append(Target(served.group, "*", served.resource, "*", subresource, only))
        return self.narrowed(*dict.fromkeys(found))

    def narrowed(self, *targets: Target) -> tuple[Target, ...]:
        """To the scope and the namespaces, which do not bear on an object outside namespaces."""
        if self.scope == "Cluster":
            return tuple(replace(target, scope="Cluster") for target in targets)
        if self.scope != "Namespaced" and not self.namespaces:
            return targets
        inside = tuple(replace(target, scope="Namespaced", namespaces=self.namespaces) for target in targets)
        outside = () if self.scope == "Namespaced" else targets
        return (*inside, *(replace(target, scope="Cluster") for target in outside))

    def warnings(self, path: Path) -> Iterator[PolicyError]:
        for index, entry in enumerate(self.kinds):
            # Any other group may be a CRD's, with kinds of any name.
            if any("." in group and "/" not in group for group in entry.api_groups):
                continue
            for kind in entry.kinds:
                meant = [one for one in kinds.SERVED if kind.lower() in (one.kind.lower(), one.resource)]
                if not meant or any(self.has_kind(one.group, one.kind) for one in meant):
                    continue
                fix = f"add {meant[0].group or repr('')} to apiGroups"
                if kind != meant[0].kind:
                    fix = f"write {meant[0].kind}"
                yield PolicyError(f"this matches no {meant[0].kind}", fix=fix, path=(*path, "kinds", index))

    def miss_generated(self, review: Review, door: Door) -> str | None:
        """For an object that an expansion made, which no target has been tried on."""
        route = review.route
        if self.source == "Original" or not self.has_kind(route.group, route.kind):
            return f"it is not for a generated {route.kind}"
        if self.scope == ("Cluster" if route.namespaced else "Namespaced"):
            return f"its scope is {self.scope}"
        return self.miss(review, door)

    def miss(self, review: Review, door: Door) -> str | None:
        """The new object or the old one may match, so that nobody escapes by changing a label."""
        why = self.miss_object(review.subject, review, door)
        if why and review.object and review.old_object:
            return self.miss_object(review.old_object, review, door) and why
        return why

    def miss_object(self, obj: JsonObject, review: Review, door: Door) -> str | None:
        route = review.route
        namespace = review.name if route.is_namespace else route.namespace
        if namespace and self.namespaces and not self._included(namespace):
            return f"the namespace {namespace} is not among its namespaces"
        if namespace and self._excluded(namespace):
            return f"the namespace {namespace} is among its excludedNamespaces"
        if self.label_selector and not self.label_selector.matches(labels_of(obj)):
            return f"the object's labels do not match {self.label_selector}"
        if self.name and not self._has_name(obj):
            return f"the object's name is not {self.name}"
        if namespace and (selector := self.namespace_selector):
            if route.is_namespace:
                labels = {NAME_LABEL: namespace} | labels_of(obj)
            else:
                labels = namespace_labels(review, door) if self._needs_labels else {NAME_LABEL: namespace}
            if not selector.matches(labels):
                return f"the namespace's labels do not match {selector}"
        return None

    def _has_name(self, obj: JsonObject) -> bool:
        name, prefix = (str(dig(obj, "metadata", key) or "") for key in ("name", "generateName"))
        return wildcard_match(self.name, name) or (bool(prefix) and matches_generated(self.name, prefix))

    @cached_property
    def _included(self) -> Predicate:
        return compile_wildcards(self.namespaces)

    @cached_property
    def _excluded(self) -> Predicate:
        return compile_wildcards(self.excluded_namespaces)

    @cached_property
    def _needs_labels(self) -> bool:
        if (selector := self.namespace_selector) is None:
            return False
        return bool({*selector.match_labels, *(one.key for one in selector.match_expressions)} - {NAME_LABEL})


def _operation_with(carried: str) -> str:
    return "CONNECT" if carried.endswith("Options") else "UPDATE" if carried == "Scale" else "CREATE"
