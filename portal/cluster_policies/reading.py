"""One look at the cluster's policies. What cannot be read is unknown, and never taken for deleted."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import orjson

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.api import METADATA, Api, ApiError, path_of
from admission.cluster.discovery import Discovery, discover
from admission.documents.document import Document
from admission.documents.identity import Identity
from admission.kube.kinds import ApiResource
from admission.registration.options import Options
from admission.registration.policy_kinds import OPEN_GROUPS, POLICY_KINDS, PolicyKind, document_of
from admission.releases.document_kinds import identify
from admission.releases.exclusions import from_config_map
from admission.values import JsonObject, dig

DEFINITIONS = ("apiextensions.k8s.io/v1", "customresourcedefinitions")


@dataclass(frozen=True, slots=True)
class Found:
    kind: PolicyKind
    object: JsonObject
    document: Document
    has_status: bool


@dataclass
class Snapshot:
    objects: dict[Identity, Found] = field(default_factory=dict)
    """By their names in the cluster, where an Exception has a namespace."""
    exclusions: Document | None = None
    """From Kyverno's ConfigMap."""
    unserved: list[PolicyKind] = field(default_factory=list)
    unknown: set[PolicyKind] = field(default_factory=set)
    errors: list[str] = field(default_factory=list)

    @cached_property
    def documents(self) -> dict[Identity, Document]:
        documents = {place: found.document for place, found in self.objects.items()}
        return documents | ({identify(self.exclusions): self.exclusions} if self.exclusions else {})

    @cached_property
    def digest(self) -> str:
        bodies = [document.body for document in self.documents.values()]
        kinds = [sorted(kind.name for kind in listed) for listed in (self.unserved, self.unknown)]
        return hashlib.sha256(orjson.dumps((bodies, kinds))).hexdigest()


def read_cluster(api: Api, options: Options) -> Snapshot:
    """Raises LookupFailed if the apiserver is away."""
    snapshot, discovery = Snapshot(), discover(api, Deadline())
    for kind in _kinds(snapshot, discovery):
        if (served := served_as(kind, discovery)) is None:
            snapshot.unserved.append(kind)
            continue
        try:
            pages = list(api.pages(path_of(served.api_version, served.resource)))
        except LookupFailed as error:
            snapshot.unknown.add(kind)
            snapshot.errors.append(f"{kind.name} cannot be listed: {error}")
            continue
        for obj in (obj for page in pages for obj in page.objects):
            document = document_of(obj)
            place = Identity(kind.group, kind.kind, document.namespace, document.name)
            snapshot.objects[place] = Found(kind, obj, document, "status" in served.subresources)
    if options.followed_config:
        try:
            config_map = api.get(path_of("v1", "configmaps", *options.followed_config.split("/")), Deadline())
            snapshot.exclusions = from_config_map(config_map) if config_map else None
        except LookupFailed as error:
            snapshot.errors.append(f"the ConfigMap {options.followed_config} cannot be read: {error}")
    return snapshot


def served_as(kind: PolicyKind, discovery: Discovery) -> ApiResource | None:
    """In the first of its versions that the cluster has."""
    versions = (discovery.find(f"{kind.group}/{version}", kind.kind) for version in kind.versions)
    return next(filter(None, versions), None)


def is_followed_group(group: str) -> bool:
    return group in OPEN_GROUPS or any(group == known for known, _ in POLICY_KINDS)


def _kinds(snapshot: Snapshot, discovery: Discovery) -> Iterator[PolicyKind]:
    """The fixed kinds and, once those are in the snapshot, the kinds that their objects add or have added."""
    yield from POLICY_KINDS.values()
    defined = [found.kind.defined_in(found.object) for found in snapshot.objects.values()]
    served = [POLICY_KINDS[one.group, one.kind] for one in discovery.resources if one.group in OPEN_GROUPS]
    yield from dict.fromkeys(filter(None, (*defined, *served)))


def create_definitions(api: Api, snapshot: Snapshot) -> None:
    """Only ever a create, so a CRD that exists, such as Kyverno's, stays as it is."""
    for kind in snapshot.unserved:
        try:
            api.call("POST", path_of(*DEFINITIONS), Deadline(), kind.definition())
        except ApiError as error:
            if error.status != 409:
                snapshot.errors.append(f"the CRD {kind.name} cannot be created: {error}")


def definition_uid(api: Api, kind: PolicyKind) -> str:
    """Empty if the CRD is gone or going."""
    try:
        found = api.call("GET", path_of(*DEFINITIONS, name=kind.name), Deadline(), accept=METADATA)
    except ApiError as error:
        if error.status != 404:
            raise
        return ""
    return "" if dig(found, "metadata", "deletionTimestamp") else found["metadata"]["uid"]
