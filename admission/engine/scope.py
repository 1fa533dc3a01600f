"""Scopes: rules and selectors that mean what they mean in a webhook configuration."""

from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from admission.base.wildcard import has_wildcard
from admission.cluster.door import Door
from admission.cluster.no_cluster import NAME_LABEL
from admission.cluster.queries import NAMESPACES, Read
from admission.documents.schema import Spec
from admission.kube.read_paths import ReadPaths, joined, selector_paths
from admission.kube.review import OPERATIONS, Review, Route
from admission.kube.selectors import LabelSelector, labels_of
from admission.targets import EVERYTHING, Target
from admission.values import JsonObject

_UPDATE = frozenset({"UPDATE"})
_POD_UPDATE = Route("UPDATE", "", "v1", "pods", "", "Pod", True, "")


def _whole_wildcard(text: str) -> str:
    if any(has_wildcard(part) and part != "*" for part in text.split("/")):
        raise ValueError(f"{text!r} holds a wildcard in a name; write the whole name, or * alone")
    return text


def _resource(text: str) -> str:
    if not text or text != text.lower():
        raise ValueError(f"{text!r} is no resource; write the lower-case plural, such as pods")
    return text


Name = Annotated[str, AfterValidator(_whole_wildcard)]


class ResourceRule(Spec):
    """A field that is left out matches everything; `resources` then leaves out subresources."""

    operations: tuple[Literal["CREATE", "UPDATE", "DELETE", "CONNECT", "*"], ...] = Field(
        ("*",), min_length=1
    )
    api_groups: tuple[Name, ...] = Field(("*",), min_length=1)
    api_versions: tuple[Name, ...] = Field(("*",), min_length=1)
    resources: tuple[Annotated[Name, AfterValidator(_resource)], ...] = Field(("*",), min_length=1)
    resource_names: tuple[str, ...] = ()
    scope: Literal["*", "Namespaced", "Cluster"] = "*"

    def targets(self, equivalent: bool) -> tuple[Target, ...]:
        operations = OPERATIONS if "*" in self.operations else frozenset(self.operations)
        return tuple(
            Target(
                group,
                version,
                resource,
                "*",
                subresource,
                operations,
                self.scope,
                (),
                equivalent,
                as_written=True,
            )
            for group, version, (resource, _, subresource) in product(
                self.api_groups, self.api_versions, (text.partition("/") for text in self.resources)
            )
        )


class Scope(Spec):
    """Everything by default. `accepts` is the part that the route decides, and `miss` is the rest."""

    pod_subresources: ClassVar[tuple[str, ...]] = ()
    """Those that a rule for updates of `pods` covers too."""

    rules: tuple[ResourceRule, ...] = ()
    exclude_rules: tuple[ResourceRule, ...] = ()
    namespace_selector: LabelSelector | None = None
    object_selector: LabelSelector | None = None
    match_policy: Literal["Equivalent", "Exact"] = "Equivalent"

    @cached_property
    def targets(self) -> tuple[Target, ...]:
        return tuple(target for target, _ in self._included)

    @cached_property
    def is_static(self) -> bool:
        """Whether the route alone decides."""
        selectors = (self.namespace_selector, self.object_selector)
        return (
            self.match_policy == "Equivalent"
            and all(selector is None or selector.empty for selector in selectors)
            and not any(rule.resource_names for rule in (*self.rules, *self.exclude_rules))
        )

    @cached_property
    def reads(self) -> frozenset[Read]:
        selector = self.namespace_selector
        keys = {*selector.match_labels, *(r.key for r in selector.match_expressions)} if selector else set()
        return frozenset({NAMESPACES} if keys - {NAME_LABEL} else ())

    @cached_property
    def paths(self) -> ReadPaths:
        """The labels that the selectors name. A Namespace is in the namespace that it describes."""
        covers_namespaces = any(target.resource in ("*", "namespaces") for target in self.targets)
        selectors = (self.object_selector, self.namespace_selector if covers_namespaces else None)
        return joined(selector_paths(selector) for selector in selectors if selector)

    def accepts(self, route: Route) -> bool:
        if self.match_policy == "Exact":
            return True  # it goes by the version that was asked for, which the route does not hold
        return any(target.accepts(route) for target in self.targets) and not self.excludes(route)

    def excludes(self, route: Route) -> bool:
        return any(target.accepts(route) for target, names in self._excluded if not names)

    def miss(self, review: Review, door: Door) -> str | None:
        """Why the request is out of scope, or None if it is in scope."""
        route, name = review.route, review.name
        if self.match_policy == "Exact" and (asked := review.request.get("requestResource")):
            route = route._replace(group=asked.get("group") or "", version=asked["version"])
        if not _any_accepts(self._included, route, name):
            return "no rule covers this request"
        if _any_accepts(self._excluded, route, name):
            return "a rule excludes this request"
        if self.object_selector and not _selects_object(self.object_selector, review):
            return f"the object's labels do not match {self.object_selector}"
        if self.namespace_selector and not self._selects_namespace(self.namespace_selector, review, door):
            return f"the namespace's labels do not match {self.namespace_selector}"
        return None

    def _selects_namespace(self, selector: LabelSelector, review: Review, door: Door) -> bool:
        if not review.route.namespaced and not review.route.is_namespace:
            return True
        if not self.reads:
            return selector.matches({NAME_LABEL: review.namespace or review.name})
        return selector.matches(namespace_labels(review, door))

    @cached_property
    def _included(self) -> list[tuple[Target, tuple[str, ...]]]:
        return self._expand(self.rules) or [(EVERYTHING, ())]

    @cached_property
    def _excluded(self) -> list[tuple[Target, tuple[str, ...]]]:
        return self._expand(self.exclude_rules)

    def _expand(self, rules: tuple[ResourceRule, ...]) -> list[tuple[Target, tuple[str, ...]]]:
        equivalent = self.match_policy == "Equivalent"
        found = [(target, rule.resource_names) for rule in rules for target in rule.targets(equivalent)]
        return found + [
            (replace(target, group="", resource="pods", subresource=name, operations=_UPDATE), names)
            for target, names in found
            for name in self.pod_subresources
            if not target.subresource and target.accepts(_POD_UPDATE)
        ]


def namespace_labels(review: Review, door: Door) -> JsonObject:
    """The labels of the request's namespace. A Namespace is judged by its own."""
    if review.route.is_namespace:
        return {NAME_LABEL: review.name} | labels_of(review.subject)
    return labels_of(door.namespace(review.namespace))


def _any_accepts(rules: list[tuple[Target, tuple[str, ...]]], route: Route, name: str) -> bool:
    return any(target.accepts(route) and (not names or name in names) for target, names in rules)


def _selects_object(selector: LabelSelector, review: Review) -> bool:
    """Old or new labels count. Options objects, such as exec's, have no metadata and never match."""
    return selector.empty or any(
        obj is not None and "metadata" in obj and selector.matches(labels_of(obj))
        for obj in (review.object, review.old_object)
    )
