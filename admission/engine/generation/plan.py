"""The objects that one rule wants made or changed for one trigger. They may be Secrets: never store them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from admission.base.errors import EvaluationError, LimitExceeded
from admission.base.wildcard import has_wildcard
from admission.cluster.api import is_segment, path_of
from admission.cluster.door import Door
from admission.cluster.queries import Discover, Get
from admission.kube import kinds
from admission.kube.text_maps import with_text_values
from admission.rule import Outcome, Status, skipped
from admission.values import Json, JsonObject, dig, dig_map, same, without

MAX_OBJECTS = 5000
WHOLE_OBJECT = ("", "status", "ephemeralcontainers", "resize")
"""The subresources through which the object itself is written."""

_THE_SERVERS = (
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
)


class Place(NamedTuple):
    """Where an object is kept."""

    api_version: str
    resource: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.resource} {self.namespace}/{self.name}".replace(" /", " ", 1)

    @property
    def path(self) -> str:
        return path_of(*self)

    @property
    def collection(self) -> str:
        return path_of(*self[:3])


@dataclass(frozen=True, slots=True)
class Wanted:
    place: Place
    object: JsonObject = field(repr=False)
    source: Place | None = None
    """What it is a clone of."""


@dataclass(frozen=True, slots=True)
class Edit:
    place: Place
    before: JsonObject = field(repr=False)
    after: JsonObject = field(repr=False)
    subresource: str = ""


@dataclass(frozen=True, slots=True)
class Plan(Outcome):
    """With the status ERROR it is incomplete: it holds the part that could be worked out."""

    wanted: tuple[Wanted, ...] = ()
    edits: tuple[Edit, ...] = ()
    may_quote: bool = False
    """Whether its errors can hold values that the rule has read."""

    @property
    def places(self) -> list[Place]:
        return [one.place for one in self.wanted] + [one.place for one in self.edits]


def limited(wanted: Iterable[Wanted]) -> tuple[Wanted, ...]:
    """The last word on each place. A source that would be cloned onto itself is left alone."""
    found = {}
    for one in wanted:
        if one.place != one.source:
            found[one.place] = one
        if len(found) > MAX_OBJECTS:
            raise LimitExceeded(f"the rule went past the limit of {MAX_OBJECTS:,} objects for one trigger")
    return tuple(found.values())


def editing(edits: Iterable[Edit]) -> Outcome:
    changes = tuple(edit for edit in edits if not same(edit.before, edit.after))
    for edit in changes:
        if _names(edit.before) != _names(edit.after):
            raise EvaluationError(f"the patch changes the kind, namespace or name of {edit.place}")
    return Plan(Status.PASS, edits=changes) if changes else skipped("no existing object needs a change")


def collection_of(door: Door, api_version: str, kind: str, namespace: str) -> Place:
    """A place with no name. A kind that is not known to be served is taken to follow the conventions."""
    served = door.ask(Discover(api_version, kind))
    if not served and has_wildcard(api_version):
        raise EvaluationError(f"the cluster serves no {kind} in a version that fits {api_version!r}")
    if not served:
        return Place(api_version, kinds.guess_plural(kind), namespace, "")
    api_version = served.get("apiVersion", api_version)
    return Place(api_version, served["resource"], namespace if served["namespaced"] else "", "")


def want(door: Door, manifest: JsonObject, namespace: str, source: Place | None = None) -> Wanted:
    """The manifest as a new object in this namespace."""
    api_version, kind, name = (
        manifest.get("apiVersion"),
        manifest.get("kind"),
        dig(manifest, "metadata", "name"),
    )
    for label, value in (("apiVersion", api_version), ("kind", kind), ("name", name)):
        if type(value) is not str or not value:
            raise EvaluationError(f"the object to generate has no {label}")
    if has_wildcard(str(api_version)):
        raise EvaluationError(f"an object cannot be made in the version {api_version!r}; name one")
    if not is_segment(name) or not is_segment(namespace or "-"):
        raise EvaluationError(f"{name!r} in {namespace!r} cannot be the name and namespace of an object")
    place = collection_of(door, str(api_version), str(kind), namespace)._replace(name=name)
    if not namespace and dig(door.ask(Discover(str(api_version), str(kind))), "namespaced"):
        raise EvaluationError(f"the {kind} to generate has no namespace; give it one")
    manifest = manifest if source else with_text_values(manifest, kind)
    metadata = without(dig_map(manifest, "metadata"), "namespace", *_THE_SERVERS)
    if source:
        manifest = without(manifest, "status")
        if source.namespace != place.namespace:
            # The garbage collector would find no such owner there, and delete the copy.
            metadata.pop("ownerReferences", None)
    if place.namespace:
        metadata["namespace"] = place.namespace
    return Wanted(place, manifest | {"metadata": metadata}, source)


def place_in(collection: Place, obj: JsonObject) -> Place:
    namespace, name = (str(dig(obj, "metadata", key) or "") for key in ("namespace", "name"))
    return collection._replace(namespace=namespace, name=name)


def absent(answers: dict[Json, Json]) -> Iterator[Place]:
    """What a rule looked up by name and did not find."""
    for query, answer in answers.items():
        if type(query) is Get and answer is None:
            yield Place(query.api_version, query.resource, query.namespace, query.name)


def _names(obj: Json) -> tuple[Json, ...]:
    return dig(obj, "kind"), dig(obj, "metadata", "namespace"), dig(obj, "metadata", "name")
