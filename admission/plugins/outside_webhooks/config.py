"""Kubernetes' webhook configurations, as the config of a step."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, WithJsonSchema, model_validator

from admission.base.dns import DNS_LABEL
from admission.documents.schema import Spec
from admission.engine.scope import ResourceRule, Scope
from admission.kube.selectors import LabelSelector
from admission.plugins.outside_webhooks.fields import Address, CaBundle, SecretName, UnreadFile, checked_url
from admission.plugins.outside_webhooks.queries import Endpoint
from admission.rule import FailurePolicy
from admission.values import Path

REVIEW_VERSIONS = ("v1", "v1beta1")

_AS_IN_KUBERNETES = WithJsonSchema({"type": "object"})


class Service(Spec):
    namespace: str = Field(pattern=f"^{DNS_LABEL}$")
    name: str = Field(pattern=f"^{DNS_LABEL}$")
    port: int = Field(443, ge=1, le=65535)
    path: str = Field("", pattern=r"^(/[-\w.~/]*)?$")


class ClientConfig(Spec):
    url: Annotated[str, AfterValidator(checked_url)] | None = None
    service: Service | None = None
    ca_bundle: CaBundle = ""

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if (self.url is None) == (self.service is None):
            raise ValueError("a webhook is at a url or behind a service; give exactly one of the two")
        return self

    @property
    def location(self) -> str:
        """Without a last slash, which the apiserver drops too."""
        if service := self.service:
            return f"https://{service.name}.{service.namespace}.svc:{service.port}{service.path}".rstrip("/")
        return str(self.url).rstrip("/")


def _whole(rule: ResourceRule) -> ResourceRule:
    if not rule.model_fields_set >= {"operations", "api_groups", "api_versions", "resources"}:
        raise ValueError("a webhook's rule needs operations, apiGroups, apiVersions and resources")
    return rule


def _hook_name(text: str) -> str:
    if len(text) > 253 or not re.fullmatch(rf"{DNS_LABEL}(\.{DNS_LABEL})*", text):
        raise ValueError(f"{text[:80]!r} is no webhook's name; write one like pods.example.com")
    return text


def _spoken(versions: tuple[str, ...]) -> tuple[str, ...]:
    if known := tuple(version for version in versions if version in REVIEW_VERSIONS):
        return known
    raise ValueError("none of these versions is known; add v1 or v1beta1")


class Condition(Spec):
    name: str
    expression: str


class Hook(Spec):
    """The defaults are those of v1. `Configuration.hooks` knows those of v1beta1."""

    name: Annotated[str, AfterValidator(_hook_name)]
    client_config: ClientConfig
    rules: tuple[Annotated[ResourceRule, AfterValidator(_whole)], ...] = ()
    namespace_selector: LabelSelector | None = None
    object_selector: LabelSelector | None = None
    match_policy: Literal["Equivalent", "Exact"] = "Equivalent"
    match_conditions: tuple[Condition, ...] = Field((), max_length=64)
    failure_policy: FailurePolicy | None = None
    side_effects: Literal["None", "NoneOnDryRun", "Some", "Unknown"] = "Unknown"
    timeout_seconds: int = Field(10, ge=1, le=30)
    admission_review_versions: Annotated[tuple[str, ...], AfterValidator(_spoken)] = ("v1",)
    reinvocation_policy: Literal["Never", "IfNeeded"] = "Never"

    @property
    def scope(self) -> Scope:
        return Scope.model_construct(
            rules=self.rules,
            namespace_selector=self.namespace_selector,
            object_selector=self.object_selector,
            match_policy=self.match_policy,
        )


_BETA_DEFAULTS = {
    "failure_policy": FailurePolicy.IGNORE,
    "match_policy": "Exact",
    "timeout_seconds": 30,
    "admission_review_versions": ("v1beta1",),
}


class Configuration(Spec):
    api_version: str = Field(
        "", description="As in the webhook configuration. `v1beta1` has its own defaults."
    )
    kind: str = Field("", description="As in the webhook configuration, or `List`.")
    metadata: dict[str, Any] = Field(default_factory=dict, description="Only the name counts.")
    webhooks: tuple[Annotated[Hook, _AS_IN_KUBERNETES], ...] = Field(
        (), description="The webhooks, with all of Kubernetes' fields."
    )

    @property
    def name(self) -> str:
        return str(self.metadata.get("name") or "")

    def hooks(self) -> Iterator[Hook]:
        defaults = _BETA_DEFAULTS if self.api_version.endswith("/v1beta1") else {}
        for hook in self.webhooks:
            yield hook.model_copy(
                update={k: v for k, v in defaults.items() if k not in hook.model_fields_set}
            )


class Config(Configuration):
    items: tuple[Annotated[Configuration, _AS_IN_KUBERNETES], ...] = Field(
        (), description="Several whole webhook configurations, as `kubectl get -o yaml` lists them."
    )
    credentials: dict[str, SecretName] = Field(
        default_factory=dict,
        description="By `HOST:PORT`, `*.SUFFIX:PORT` or `*`: the Secret to call with, as `NAMESPACE/NAME`.",
    )
    service_addresses: dict[str, Address] = Field(
        default_factory=dict,
        description="By `NAME.NAMESPACE.svc:PORT`: the `HOST:PORT` to connect to, in place of asking DNS.",
    )
    kube_config_file: UnreadFile | None = Field(
        None, description="Only for a local import, which checks that `credentials` covers the file's users."
    )

    def configurations(self) -> list[tuple[Path, Configuration]]:
        """By name, which is the order in which the apiserver calls them."""
        found: list[tuple[Path, Configuration]] = [((), self)]
        found += ((("items", index), item) for index, item in enumerate(self.items))
        return sorted(found, key=lambda pair: pair[1].name)

    def endpoint(self, client: ClientConfig) -> Endpoint:
        place = Endpoint(client.location).place
        names = list(names_for(place))
        secret = next(filter(None, map(self.credentials.get, names)), "")
        address = next(filter(None, map(self.service_addresses.get, names)), "") if client.service else ""
        return Endpoint(client.location, client.ca_bundle, secret, address)


def names_for(place: str) -> Iterator[str]:
    """The keys that can stand for HOST:PORT, best first, as the apiserver looks for a kubeconfig's user."""
    for target in dict.fromkeys((place, place.removesuffix(":443"))):
        labels = target.split(".")
        yield target
        yield from (".".join(("*", *labels[start:])) for start in range(1, len(labels)))
    yield "*"
