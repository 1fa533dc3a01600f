"""Steps that need a resource in another version than the one that is sent."""

from contextlib import suppress

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.api import Api, path_of
from admission.cluster.connection import Connection
from admission.cluster.discovery import Discovery, discover
from admission.engine.release import Release
from admission.engine.subresources.updates import CRDS
from admission.engine.versions import cannot_convert, keeps_its_fields
from admission.kube import kinds
from admission.kube.autoscalers import AUTOSCALERS
from admission.kube.review import Phase
from admission.registration.versions import choose_versions
from admission.releases.requirements import CHECK_SECONDS


def version_conflicts(release: Release, discovery: Discovery, api: Api | None) -> list[str]:
    found = set()
    for choice in (one for phase in Phase for one in choose_versions(release, phase, discovery)):
        sent = choice.sent[0]
        if choice.unmet and not _is_convertible(sent, api):
            for need in choice.unmet:
                wanted = next(one for one in choice.served if one in need.versions.difference(choice.sent))
                cause = cannot_convert(sent.resource, sent.api_version, wanted.api_version)
                found.add(f"{need.step.name} will end in an error: {cause}")
    return sorted(found)


def conflicts_on(connection: Connection, release: Release) -> list[str]:
    """With no word from the cluster, for the built-in kinds."""
    if not any(target.version != "*" for _, rule in release.active_rules() for target in rule.targets):
        return []
    if connection.has_cluster:
        with suppress(LookupFailed), Api(connection) as api:
            return version_conflicts(release, discover(api, Deadline(CHECK_SECONDS)), api)
    return version_conflicts(release, Discovery(kinds.SERVED), None)


def _is_convertible(resource: kinds.ApiResource, api: Api | None) -> bool:
    if not api or kinds.by_resource(resource.group, resource.resource):
        return (resource.group, resource.resource) == AUTOSCALERS
    path = path_of(*CRDS, name=f"{resource.resource}.{resource.group}")
    try:
        return keeps_its_fields(api.get(path, Deadline(CHECK_SECONDS)))
    except LookupFailed:
        return False
