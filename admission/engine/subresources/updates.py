"""A write through a subresource, as the update of the object that it amounts to."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple, Protocol, runtime_checkable

from admission.base.errors import EvaluationError, LookupFailed
from admission.cluster.door import Door
from admission.cluster.queries import Get
from admission.engine.decision import Result
from admission.engine.subresources.fields import Field, object_patterns, only_lowers, watched_fields
from admission.engine.subresources.table import (
    BINDING,
    CONTROL_PLANE,
    CUSTOM_SCALE,
    NODE_PREFIX,
    REPLICAS,
    RESIZE,
    STATUS,
    Subresource,
    parent_route,
)
from admission.kube.read_paths import Pattern, ReadPaths
from admission.kube.review import Review, Route
from admission.rule import Exemption, Outcome, Rule
from admission.values import Json, JsonObject, dig, dig_list, dig_map, parse_path, same, with_value

CRDS = ("apiextensions.k8s.io/v1", "customresourcedefinitions")

_IN_A_SCALE = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp")
_UNCHANGED = "the write changes nothing that the rule reads"


@runtime_checkable
class Filtering(Protocol):
    """An Exclusions document, which can name the subresource itself."""

    def filtered(self, route: Route, name: str, /) -> bool: ...


class Scaling(NamedTuple):
    kind: str
    """Empty for an aggregated API's resource, which has no CRD."""
    replicas: Pattern = REPLICAS

    @classmethod
    def of(cls, definition: JsonObject | None, version: str) -> "Scaling":
        """A custom resource's, from its CRD."""
        for one in dig_list(definition, "spec", "versions"):
            if one["name"] == version and (path := dig(one, "subresources", "scale", "specReplicasPath")):
                return cls(dig(definition, "spec", "names", "kind"), tuple(path.split(".")[1:]))
        return cls("")

    def suffices(self, paths: ReadPaths) -> bool:
        """Whether a Scale holds all that is read, so that the object need not be looked up."""
        held = (("apiVersion",), ("kind",), self.replicas, *(("metadata", key) for key in _IN_A_SCALE))
        return bool(self.kind) and all(
            any(pattern[: len(one)] == one or (not whole and pattern == one[: len(pattern)]) for one in held)
            for pattern, whole in object_patterns(paths)
        )


@dataclass(frozen=True, slots=True)
class Update:
    review: Review
    """Of the object."""
    without_the_write: Review
    """Of an update that changes nothing."""
    named: bool
    """Whether the rule asks for one of the very fields that change."""
    lowers: bool

    def is_blameless(self, result: Result, before: Outcome) -> bool:
        """Whether the object had these violations already, and the write eases them or leaves them be."""
        # A message may quote the amount that is lowered.
        now, then = (
            {(one.place, "" if self.lowers else one.cause) for one in which.violations}
            for which in (result.outcome, before)
        )
        if result.status is not before.status or not now <= then:
            return False
        if not self.named:
            return True
        # A rule about who may write is not about the object, so it holds for a smaller amount too.
        if result.rule.needs_user:
            return False
        # A policy can stop at its first violation, so an old one elsewhere could hide a new one here.
        return self.lowers or not (result.step.policy or any(self._touches(place) for place, _ in now))

    def _touches(self, place: str) -> bool:
        """A violation without a place could be anywhere."""
        old, new = (
            reduce(_below, parse_path(place), obj) for obj in (self.review.old_object, self.review.object)
        )
        return not same(old, new)


class Write:
    """One request. Its rules share what is looked up and derived."""

    def __init__(self, review: Review, subresource: Subresource, door: Door) -> None:
        self._review = review
        self._subresource = subresource
        self._door = door
        self._route = parent_route(review.route, subresource)
        self._api_version = f"{self._route.group}/{self._route.version}".removeprefix("/")
        self._reviews: dict[bool, tuple[Review, Review]] = {}

    def miss(self, paths: ReadPaths, exemptions: Iterable[Exemption]) -> str | None:
        """Why a rule need not see the write, as far as the request tells.

        The apiserver's match conditions (`registration/changes.py`) pass at least what this does.
        """
        review, subresource = self._review, self._subresource
        if subresource.routine and CONTROL_PLANE.match(review.username):
            return "it is the control plane's own work"
        if any(isinstance(one, Filtering) and one.filtered(review.route, review.name) for one in exemptions):
            return f"{subresource.name} is excluded for this object"
        if subresource.carries == "Scale":
            return _UNCHANGED if _replicas(review.old_object) == _replicas(review.object) else None
        return None if self._changed(paths, review.old_object, review.object) else _UNCHANGED

    def needs_lookup(self, paths: ReadPaths) -> bool:
        return self._subresource is CUSTOM_SCALE or self._needs_object(paths)

    def update_for(self, rule: Rule, paths: ReadPaths) -> Update | str:
        """Or why the rule need not see it after all."""
        if self._subresource is CUSTOM_SCALE:
            if not watched_fields(paths, (self._scaling.replicas,)):
                return _UNCHANGED
            if self._scaling.kind and not self._is_for(rule, self._scaling.kind):
                return f"the rule does not cover the kind {self._scaling.kind}"
        review, unchanged = self._parent_reviews(self._needs_object(paths))
        if not self._is_for(rule, review.route.kind):
            return f"the rule does not cover the kind {review.route.kind}"
        if not (changed := self._changed(paths, review.old_object, review.object)):
            return _UNCHANGED
        sizes = self._subresource is RESIZE or self._subresource.carries == "Scale"
        lowers = sizes and only_lowers(dig(review.old_object, "spec"), dig(review.object, "spec"))
        return Update(review, unchanged, any(field.named for field in changed), lowers)

    def parent(self) -> Review:
        """With the whole object if the door has it, and else with what the request shows of it."""
        try:
            return self._parent_reviews(looked_up=True)[0]
        except LookupFailed:
            return self._parent_reviews(looked_up=False)[0]

    def forget(self) -> None:
        for pair in self._reviews.values():
            for review in pair:
                review.forget()

    def _is_for(self, rule: Rule, kind: str) -> bool:
        return any(target.accepts(self._route._replace(kind=kind)) for target in rule.targets)

    def _changed(self, paths: ReadPaths, old: JsonObject | None, new: JsonObject | None) -> list[Field]:
        changes = self._subresource.changes
        if self._subresource is CUSTOM_SCALE:
            changes = (self._scaling.replicas,)
        elif self._review.username.startswith(NODE_PREFIX):
            changes = tuple(place for place in changes if place != STATUS)
        return [field for field in watched_fields(paths, changes) if field.differs(old, new)]

    def _needs_object(self, paths: ReadPaths) -> bool:
        carries = self._subresource.carries
        return not self._scaling.suffices(paths) if carries == "Scale" else bool(carries)

    @cached_property
    def _scaling(self) -> Scaling:
        route = self._route
        if route.kind:
            return Scaling(route.kind)
        return Scaling.of(self._get(Get(*CRDS, "", f"{route.resource}.{route.group}")), route.version)

    def _parent_reviews(self, looked_up: bool) -> tuple[Review, Review]:
        if looked_up not in self._reviews:
            old, new = self._objects(looked_up)
            route = self._route
            version = {"group": route.group, "version": route.version}
            resource = version | {"resource": route.resource}
            kind = version | {"kind": route.kind or dig(new, "kind") or ""}
            request = self._review.request
            review = self._review.replace(
                operation="UPDATE",
                subResource="",
                resource=resource,
                kind=kind,
                requestResource=resource | dig_map(request, "requestResource") | {"resource": route.resource},
                requestKind=kind,
                object=new,
                oldObject=old,
            )
            self._reviews[looked_up] = review, review.replace(object=old)
        return self._reviews[looked_up]

    def _objects(self, looked_up: bool) -> tuple[JsonObject | None, JsonObject | None]:
        """The object before and after the write."""
        review = self._review
        if not self._subresource.carries:
            return review.old_object, review.object
        if self._subresource is BINDING:
            pod = bound = self._stored()
            for path in BINDING.changes:
                if added := dig_map(review.object, *path):
                    bound = with_value(bound, path, dig_map(pod, *path) | added)
            return pod, bound
        metadata = dig_map(review.old_object, "metadata")
        outline = {"apiVersion": self._api_version, "kind": self._scaling.kind, "metadata": metadata}
        parent, path = self._stored() if looked_up else outline, self._scaling.replicas
        return (
            with_value(parent, path, _replicas(review.old_object)),
            with_value(parent, path, _replicas(review.object)),
        )

    def _stored(self) -> JsonObject:
        route, name = self._route, self._review.name
        found = self._get(Get(self._api_version, route.resource, route.namespace, name))
        if found is None:
            # It could be made before the write is carried out, which would then be unchecked.
            raise EvaluationError(f"{name!r} is not among the {route.resource}")
        return found

    def _get(self, query: Get) -> JsonObject | None:
        found: JsonObject | None = self._door.ask(query)
        return found


def _replicas(scale: JsonObject | None) -> object:
    """The apiserver leaves out a zero."""
    return dig(scale, "spec", "replicas") or 0


def _below(value: Json, key: str | int) -> Json:
    if isinstance(key, str):
        return dig(value, key)
    return value[key] if type(value) is list and key < len(value) else None
