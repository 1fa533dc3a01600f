"""The objects that exist in a cluster and that a release could match, a page at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.base.wildcard import wildcard_match
from admission.cluster.api import PAGE_SIZE, Api, ApiError, path_of
from admission.cluster.discovery import Discovery, discover
from admission.engine.release import Release
from admission.kube.kinds import ApiResource
from admission.kube.review import Route
from admission.targets import WRITES, Target
from admission.values import JsonObject, dig


@dataclass(frozen=True, slots=True)
class Batch:
    resource: ApiResource
    token: str
    """Give it as `resume` to go on after this batch."""
    objects: list[JsonObject] = field(default_factory=list)
    error: str = ""
    """Why the rest of this resource was not listed. The other resources still are."""


def targets_of(release: Release, *, background_only: bool = True) -> set[Target]:
    pairs = (*release.active_rules(), *release.deleting.active_rules())
    return {target for _, rule in pairs if rule.background or not background_only for target in rule.targets}


def existing_objects(
    api: Api,
    targets: Iterable[Target],
    *,
    namespace: str = "",
    resume: str = "",
    page_size: int = PAGE_SIZE,
    selector: str = "",
) -> Iterator[Batch]:
    """Each object once; with a namespace, only those inside it. Raises LookupFailed if discovery fails."""
    discovery, targets = discover(api, Deadline()), set(targets)
    wanted = {_key(resource): resource for resource in _resources(discovery, targets, namespace)}
    last, _, position = resume.partition(" ")
    for key, resource in sorted(wanted.items()):
        if key > last or (key == last and position):
            yield from _batches(
                api, resource, namespace, position if key == last else "", page_size, selector
            )


def route_to(resource: ApiResource, operation: str) -> Route:
    """That of a request for the resource itself, in no particular namespace."""
    place = (resource.group, resource.version, resource.resource, "", resource.kind)
    return Route(operation, *place, resource.namespaced, "")


def _key(resource: ApiResource) -> str:
    # Both groups serve the same Events.
    return f"{resource.group.replace('events.k8s.io', '')}/{resource.resource}"


def _resources(discovery: Discovery, targets: set[Target], namespace: str) -> list[ApiResource]:
    """The version to list comes last: one that a target names, or else the preferred one."""
    accepted = []
    for resource in reversed(discovery.resources):
        if resource in discovery.listable and (resource.namespaced or not namespace):
            routes = [route_to(resource, operation) for operation in WRITES]
            versions = {t.version for t in targets if any(map(t.accepts_resource, routes))}
            if versions:
                named = any(wildcard_match(version, resource.version) for version in versions - {"*"})
                accepted.append((named, resource))
    return [resource for _, resource in sorted(accepted, key=lambda pair: pair[0])]


def _batches(
    api: Api, resource: ApiResource, namespace: str, position: str, size: int, selector: str
) -> Iterator[Batch]:
    path, key = path_of(resource.api_version, resource.resource, namespace), _key(resource)
    while True:
        try:
            for page in api.pages(path, position, size, selector):
                position = page.token
                yield Batch(resource, f"{key} {position}", page.objects)
            return
        except LookupFailed as error:
            # A position expires after some minutes, and the refusal holds one that goes on from there.
            fresh = dig(error.body, "metadata", "continue") if isinstance(error, ApiError) else None
            if not fresh or fresh == position:
                yield Batch(resource, f"{key} ", error=str(error))
                return
            position = fresh
