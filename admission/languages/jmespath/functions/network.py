"""Functions on URLs and image references. None of them touches the network."""

from ipaddress import IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from admission.images.reference import parse_reference
from admission.languages.jmespath.functions.registry import STRING, function

_INTERNAL_NETWORKS = [
    ip_network(network)
    for network in ("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "::1/128", "fc00::/7")
]
_INTERNAL_DOMAINS = (".localhost", ".local", ".internal", ".svc")

function("image_normalize", STRING)(lambda image: str(parse_reference(image)))


@function("is_external_url", STRING)
def is_external_url(url: str) -> bool:
    """Kyverno resolves a host's name. A verdict here must not depend on DNS, so the name itself decides."""
    host = (urlsplit(url).hostname or "").removesuffix(".")
    if not host:
        raise ValueError("the URL has no host")
    try:
        address = ip_address(host)
    except ValueError:
        return "." in host and not host.endswith(_INTERNAL_DOMAINS)
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    return not any(address in network for network in _INTERNAL_NETWORKS)
