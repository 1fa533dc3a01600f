"""IP addresses and ranges, read as Kubernetes reads them."""

import re
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from admission.values import Json

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

_LEADING_ZEROS = re.compile(r"(?<![0-9a-fA-F])0+(?=[0-9])")


def parse_address(text: Json) -> Address | None:
    """`010.0.0.1` and `::ffff:10.0.0.1` are both 10.0.0.1, so that no spelling escapes a range."""
    if type(text) is not str or "%" in text:
        return None
    try:
        address = ip_address(_LEADING_ZEROS.sub("", text))
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def parse_network(text: str) -> Network:
    """Raises ValueError."""
    try:
        if "/" in text:
            return ip_network(text.strip(), strict=False)
    except ValueError:
        pass
    raise ValueError(f"{text[:80]!r} is not a CIDR range; write it like 192.0.2.0/24")


def range_of(address: Address, networks: Iterable[Network]) -> Network | None:
    return next((network for network in networks if address in network), None)
