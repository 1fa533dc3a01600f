"""Refuses, with 422, a Service whose `externalIPs` lie outside the allowed ranges.

Otherwise a tenant could claim an address that carries other people's traffic (CVE-2020-8554). An address must
be in an allowed range and in none that starts with `!`. With no allowed range, which is the default, every
external IP is refused. An update is checked for all its addresses, old ones included.

```yaml
externalIPNetworkCIDRs: [192.0.2.0/24, "!192.0.2.1/32"]
```

It follows OpenShift 3: no right excuses a user, and a list with only `!` ranges allows nothing.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from admission.cluster.door import Door
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.plugin import Plugin, Yielded
from admission.plugins.kit.addresses import Network, parse_address, parse_network, range_of
from admission.plugins.kit.openshift import INVALID, KIND, ConfigFile
from admission.rule import Violation
from admission.targets import Target
from admission.values import Json, dig, dig_list


def _parses(text: str) -> str:
    parse_network(text.removeprefix("!"))
    return text


class Config(ConfigFile):
    kind: Annotated[Literal["ExternalIPRangerAdmissionConfig"] | None, KIND] = None
    ranges: tuple[Annotated[str, AfterValidator(_parses)], ...] = Field(
        (), alias="externalIPNetworkCIDRs", description="Allowed ranges and, after `!`, refused ones."
    )
    allow_ingress_ip: bool = Field(
        False,
        alias="allowIngressIP",
        description="Let an update of a LoadBalancer Service carry the first ingress IP that it had.",
    )

    @cached_property
    def allowed(self) -> list[Network]:
        return [parse_network(text) for text in self.ranges if not text.startswith("!")]

    @cached_property
    def refused(self) -> list[Network]:
        return [parse_network(text[1:]) for text in self.ranges if text.startswith("!")]


def check(review: Review, config: Config, door: Door) -> Iterator[Yielded]:
    own = _ingress_ip(review) if config.allow_ingress_ip else None
    for index, text in enumerate(dig_list(review.object, "spec", "externalIPs")):
        if not (own and text == own) and (cause := _obstacle(text, config)):
            fix = (
                f"use an address in {', '.join(map(str, config.allowed))}" if config.allowed else "remove it"
            )
            yield Violation(cause, f"spec.externalIPs[{index}]", fix)
            yield INVALID


def _ingress_ip(review: Review) -> Json:
    ingress = dig_list(review.old_object, "status", "loadBalancer", "ingress")
    return dig(ingress[0], "ip") if ingress and dig(review.object, "spec", "type") == "LoadBalancer" else None


def _obstacle(text: Json, config: Config) -> str | None:
    if not config.allowed:
        return "external IPs are not allowed in this cluster"
    if (address := parse_address(text)) is None:
        return f"{str(text)[:80]!r} is not an IP address"
    if refused := range_of(address, config.refused):
        return f"{address} is in the refused range {refused}"
    return None if range_of(address, config.allowed) else f"{address} is in no allowed range"


PLUGIN = Plugin(
    name="ExternalIPRanger",
    summary="Keeps Services' external IPs within allowed ranges.",
    config=Config,
    targets=lambda _: [Target(group="", resource="services", subresource="*")],
    paths=lambda _: in_objects("spec.externalIPs", "spec.type", "status.loadBalancer.ingress"),
    validate=check,
)
