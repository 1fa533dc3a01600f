"""Kubernetes' built-in resources, for use where no cluster can be asked.

`python -m devtools.schemas` generates the served ones from a kube-apiserver's discovery.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import orjson


@dataclass(frozen=True, slots=True)
class ApiResource:
    """One version of one resource. `subresources` maps each name to the kind that it carries."""

    group: str
    version: str
    kind: str
    resource: str
    namespaced: bool
    subresources: Mapping[str, str] = field(default_factory=dict, hash=False)

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version


# Versions that old manifests still use: the group that serves these kinds now, and the kinds.
_REMOVED_VERSIONS = (
    ("admissionregistration.k8s.io/v1beta1", "admissionregistration.k8s.io", "MutatingWebhookConfiguration"),
    (
        "admissionregistration.k8s.io/v1beta1",
        "admissionregistration.k8s.io",
        "ValidatingWebhookConfiguration",
    ),
    ("admissionregistration.k8s.io/v1beta1", "admissionregistration.k8s.io", "ValidatingAdmissionPolicy"),
    (
        "admissionregistration.k8s.io/v1beta1",
        "admissionregistration.k8s.io",
        "ValidatingAdmissionPolicyBinding",
    ),
    ("apiextensions.k8s.io/v1beta1", "apiextensions.k8s.io", "CustomResourceDefinition"),
    ("apiregistration.k8s.io/v1beta1", "apiregistration.k8s.io", "APIService"),
    ("apps/v1beta2", "apps", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet"),
    ("apps/v1beta1", "apps", "ControllerRevision Deployment StatefulSet"),
    ("autoscaling/v2beta2", "autoscaling", "HorizontalPodAutoscaler"),
    ("autoscaling/v2beta1", "autoscaling", "HorizontalPodAutoscaler"),
    ("batch/v1beta1", "batch", "CronJob"),
    ("certificates.k8s.io/v1beta1", "certificates.k8s.io", "CertificateSigningRequest"),
    ("coordination.k8s.io/v1beta1", "coordination.k8s.io", "Lease"),
    ("discovery.k8s.io/v1beta1", "discovery.k8s.io", "EndpointSlice"),
    ("events.k8s.io/v1beta1", "events.k8s.io", "Event"),
    ("extensions/v1beta1", "apps", "DaemonSet Deployment ReplicaSet"),
    ("extensions/v1beta1", "networking.k8s.io", "Ingress NetworkPolicy"),
    ("flowcontrol.apiserver.k8s.io/v1beta3", "flowcontrol.apiserver.k8s.io", "FlowSchema"),
    ("flowcontrol.apiserver.k8s.io/v1beta3", "flowcontrol.apiserver.k8s.io", "PriorityLevelConfiguration"),
    ("networking.k8s.io/v1beta1", "networking.k8s.io", "Ingress IngressClass"),
    ("node.k8s.io/v1beta1", "node.k8s.io", "RuntimeClass"),
    ("policy/v1beta1", "policy", "PodDisruptionBudget"),
    ("rbac.authorization.k8s.io/v1beta1", "rbac.authorization.k8s.io", "ClusterRole ClusterRoleBinding"),
    ("rbac.authorization.k8s.io/v1beta1", "rbac.authorization.k8s.io", "Role RoleBinding"),
    ("scheduling.k8s.io/v1beta1", "scheduling.k8s.io", "PriorityClass"),
    ("storage.k8s.io/v1beta1", "storage.k8s.io", "CSIDriver CSINode CSIStorageCapacity StorageClass"),
    ("storage.k8s.io/v1beta1", "storage.k8s.io", "VolumeAttachment"),
)
_REMOVED_KINDS = (
    ApiResource("policy", "v1beta1", "PodSecurityPolicy", "podsecuritypolicies", namespaced=False),
    ApiResource("extensions", "v1beta1", "PodSecurityPolicy", "podsecuritypolicies", namespaced=False),
)

SERVED: tuple[ApiResource, ...] = tuple(
    ApiResource(*row)
    for row in orjson.loads(Path(__file__).with_name("schemas").joinpath("resources.json").read_bytes())
)


def _removed() -> Iterator[tuple[ApiResource, ApiResource]]:
    preferred = {(entry.group, entry.kind): entry for entry in reversed(SERVED)}
    for api_version, successor_group, kinds in _REMOVED_VERSIONS:
        group, _, version = api_version.partition("/")
        for kind in kinds.split():
            successor = preferred[successor_group, kind]
            yield replace(successor, group=group, version=version), successor


SUCCESSORS: Mapping[ApiResource, ApiResource] = dict(_removed())
"""For each removed version, the served resource that took its place."""

BUILT_IN: tuple[ApiResource, ...] = (*SERVED, *SUCCESSORS, *_REMOVED_KINDS)
"""Every version of every built-in resource. Of a kind's versions, the preferred one comes first."""

_BY_KIND = {(entry.group, entry.kind): entry for entry in reversed(BUILT_IN)}
_BY_RESOURCE = {(entry.group, entry.resource): entry for entry in reversed(BUILT_IN)}


def by_kind(group: str, kind: str) -> ApiResource | None:
    """The preferred version of a built-in kind. The core group is ""."""
    return _BY_KIND.get((group, kind))


def by_resource(group: str, resource: str) -> ApiResource | None:
    """The preferred version of a built-in resource, named by its plural."""
    return _BY_RESOURCE.get((group, resource))


def family_of(group: str, resource: str) -> tuple[str, str]:
    """The same for all versions of a resource. Events are the one resource that two groups serve."""
    return ("", resource) if (group, resource) == ("events.k8s.io", "events") else (group, resource)


def guess_plural(kind: str) -> str:
    """The resource name that a kind has by convention, for custom kinds with no definition at hand."""
    name = kind.lower()
    if not name or name.endswith(("endpoints", "constraints")):
        return name
    if name.endswith(("s", "x", "z", "ch", "sh")):
        return f"{name}es"
    if name.endswith("y") and not name.endswith(("ay", "ey", "oy", "uy")):
        return f"{name[:-1]}ies"
    return f"{name}s"
