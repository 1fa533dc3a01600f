"""Refuses a Service of type LoadBalancer that lacks its provider's annotation for an internal one.

| Provider | Annotation | Value |
|---|---|---|
| `aws` | `service.beta.kubernetes.io/aws-load-balancer-scheme` | `internal` |
| `aws`, with no scheme | `service.beta.kubernetes.io/aws-load-balancer-internal` | `true` or `0.0.0.0/0` |
| `azure` | `service.beta.kubernetes.io/azure-load-balancer-internal` | `true` |
| `gcp` | `networking.gke.io/load-balancer-type` or `cloud.google.com/load-balancer-type` | `Internal` |
| `openstack` | `service.beta.kubernetes.io/openstack-internal-load-balancer` | `true` |
"""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from admission.cluster.door import Door
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.plugin import Plugin
from admission.plugins.kit.namespaces import IgnoringConfig, ignored_namespace
from admission.plugins.kit.paths import annotations
from admission.rule import Violation
from admission.targets import Target
from admission.values import JsonObject, dig, dig_map

_INTERNAL = {
    "aws": ("service.beta.kubernetes.io/aws-load-balancer-scheme", "internal"),
    "azure": ("service.beta.kubernetes.io/azure-load-balancer-internal", "true"),
    "gcp": ("networking.gke.io/load-balancer-type", "Internal"),
    "openstack": ("service.beta.kubernetes.io/openstack-internal-load-balancer", "true"),
}
_OLDER_KEYS = ("service.beta.kubernetes.io/aws-load-balancer-internal", "cloud.google.com/load-balancer-type")


class Config(IgnoringConfig):
    provider: Literal["aws", "azure", "gcp", "openstack"] = Field(
        description="The cloud that makes the load balancers."
    )


def check(review: Review, config: Config, door: Door) -> Iterator[Violation]:
    annotations = dig_map(review.object, "metadata", "annotations")
    if dig(review.object, "spec", "type") == "LoadBalancer" and not _internal(annotations, config.provider):
        key, value = _INTERNAL[config.provider]
        yield Violation(
            "public load balancers are not allowed", "metadata.annotations", f'set {key}: "{value}"'
        )


def _internal(annotations: JsonObject, provider: str) -> bool:
    key, value = _INTERNAL[provider]
    if provider == "aws" and key not in annotations:
        return annotations.get("service.beta.kubernetes.io/aws-load-balancer-internal") in (
            "true",
            "0.0.0.0/0",
        )
    if provider == "gcp" and annotations.get("cloud.google.com/load-balancer-type") == value:
        return True
    return annotations.get(key) == value


PLUGIN = Plugin(
    name="DenyPublicLoadBalancers",
    summary="Refuses LoadBalancer Services that are not internal.",
    config=Config,
    targets=lambda _: [Target(group="", resource="services")],
    paths=lambda config: in_objects("spec.type") | annotations(_INTERNAL[config.provider][0], *_OLDER_KEYS),
    ignores=ignored_namespace,
    validate=check,
)
