"""Keeps users from pointing a Service at addresses and ports that network policy would shield.

Endpoints with a restricted address or TCP port take the right to `create` `endpoints/restricted`, and
EndpointSlices that to `endpointslices/restricted`. List the cluster's pod and service ranges in
`restrictedCIDRs`; 169.254.0.0/16 is always restricted. An update that leaves addresses and ports alone
passes, and only the first offender is reported.

Differences from upstream:

- It follows OpenShift 4, which added addresses that are not ready, EndpointSlices and ports.
- Kubernetes' own controllers are exempt by default. Refusing them would freeze every Service.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from admission.cluster.access import ACCESS_REVIEWS, may
from admission.cluster.door import Door
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.plugin import Plugin
from admission.plugins.kit.addresses import Network, parse_address, parse_network, range_of
from admission.plugins.kit.openshift import KIND, ConfigFile
from admission.plugins.kit.pods import maps_at
from admission.rule import Violation
from admission.targets import Target
from admission.values import Json, JsonObject, Path, dig_list, format_path

_LINK_LOCAL = "169.254.0.0/16"
_CONTROLLERS = (
    "system:apiserver",
    "system:kube-controller-manager",
    "system:serviceaccount:kube-system:endpoint-controller",
    "system:serviceaccount:kube-system:endpointslice-controller",
    "system:serviceaccount:kube-system:endpointslicemirroring-controller",
)


class Config(ConfigFile):
    kind: Annotated[Literal["RestrictedEndpointsAdmissionConfig"] | None, KIND] = None
    ranges: tuple[Annotated[str, AfterValidator(lambda text: str(parse_network(text)))], ...] = Field(
        (), alias="restrictedCIDRs", description="The restricted ranges."
    )
    restricted_ports: tuple[Annotated[int, Field(ge=1, le=65535)], ...] = Field(
        (22623, 22624), description="TCP ports. The default is those of OpenShift's machine config server."
    )
    exempt_users: tuple[str, ...] = Field(_CONTROLLERS, description="Users who need no right.")

    @cached_property
    def networks(self) -> list[Network]:
        return [parse_network(text) for text in (*self.ranges, _LINK_LOCAL)]


def check(review: Review, config: Config, door: Door) -> Iterator[Violation]:
    if (offence := next(_offences(review.subject, config), None)) is None:
        return
    route, (path, what) = review.route, offence
    where = {"group": route.group, "resource": route.resource, "namespace": route.namespace}
    if not may(review.user, door, "create", subresource="restricted", name=review.name, **where):
        fix = f"remove it, or ask for the right to create {route.resource}/restricted"
        yield Violation(what, format_path(path), fix)


def _offences(subject: JsonObject, config: Config) -> Iterator[tuple[Path, str]]:
    for path, text in _addresses(subject):
        address = parse_address(text)
        if address is not None and (network := range_of(address, config.networks)):
            yield path, f"{address} is in the restricted range {network}"
    for root, holder in (((), subject), *maps_at(subject, "subsets")):
        for path, port in maps_at(holder, "ports"):
            if (port.get("protocol") or "TCP") == "TCP" and port.get("port") in config.restricted_ports:
                yield (*root, *path, "port"), f"the TCP port {port['port']} is restricted"


def _addresses(subject: JsonObject) -> Iterator[tuple[Path, Json]]:
    for root, subset in maps_at(subject, "subsets"):
        for key in ("addresses", "notReadyAddresses"):
            yield from (((*root, *path, "ip"), one.get("ip")) for path, one in maps_at(subset, key))
    for root, endpoint in maps_at(subject, "endpoints"):
        for index, text in enumerate(dig_list(endpoint, "addresses")):
            yield (*root, "addresses", index), text


def _ignores(review: Review, config: Config) -> str | None:
    if review.username in config.exempt_users:
        return f"{review.username} is exempt"
    old, keys = review.old_object, ("subsets", "endpoints", "ports")
    if old and all(dig_list(old, key) == dig_list(review.object, key) for key in keys):
        return "the addresses and ports do not change"
    return None


PLUGIN = Plugin(
    name="openshift.io/RestrictedEndpointsAdmission",
    summary="Guards Endpoints that point into restricted ranges.",
    config=Config,
    targets=lambda _: [
        Target(group="", resource="endpoints"),
        Target(group="discovery.k8s.io", resource="endpointslices"),
    ],
    paths=lambda _: in_objects("subsets", "endpoints", "ports"),
    ignores=_ignores,
    reads=lambda _: [ACCESS_REVIEWS],
    needs_user=True,
    background=False,
    validate=check,
)
