"""Which hosts and addresses a policy may call. Nothing here touches the network."""

import ipaddress
from collections.abc import Iterable

from admission.base.wildcard import wildcard_match

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

PUBLIC_REGISTRIES = tuple(
    f"{host}:443"
    for hosts in (  # each registry, with the hosts that it sends a client to for tokens and manifests
        "docker.io *.docker.io",
        "ghcr.io",
        "quay.io",
        "gcr.io *.gcr.io *-docker.pkg.dev registry.k8s.io",
        "mcr.microsoft.com",
        "public.ecr.aws",
        "registry.gitlab.com gitlab.com",
    )
    for host in hosts.split()
)
"""Allowed by default, for reading images only."""

REGISTRY_MARK = "oci://"
"""Ahead of a host that a rule calls as a registry."""

_NAT64 = ipaddress.ip_network("64:ff9b::/96")
# Metadata services outside the link-local ranges: AWS and Google Cloud over IPv6, Alibaba Cloud and Azure.
_METADATA = tuple(
    map(ipaddress.ip_network, ("fd00:ec2::/32", "fd20:ce::254/128", "100.100.100.200/32", "168.63.129.16/32"))
)
_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
# `is_global` lets these through in some versions of Python: protocol assignments, and tunnels to IPv4.
_NOT_PUBLIC = (*_METADATA, *map(ipaddress.ip_network, ("192.0.0.0/24", "2001::/32", "2002::/16")))


class AllowedHosts:
    """The administrator's list. An entry is HOST or HOST:PORT, and either part may hold wildcards."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._entries = [split_host(entry) for entry in entries]

    def allows(self, host: str, port: int | None) -> bool:
        """With no port: whether any port of the host is allowed."""
        return any(wildcard_match(pattern, _plain(host)) for pattern in self._for_port(port))

    def refusal(self, address: str, port: int) -> str | None:
        """Why an address that an allowed name resolved to may still not be connected to."""
        ip = _unwrapped(ipaddress.ip_address(address))
        if ip.is_link_local or any(ip in network for network in _METADATA):
            return "link-local and metadata addresses are never allowed"
        if ip.is_unspecified or ip.is_multicast:
            return "it is not the address of one host"
        if ip.is_loopback and not any(map(is_loopback, self._for_port(port))):
            return "loopback must be allowed by itself, as localhost or by its address"
        return None

    def _for_port(self, port: int | None) -> list[str]:
        return [
            host for host, ports in self._entries if port is None or wildcard_match(ports or "*", str(port))
        ]


def is_public(address: str) -> bool:
    """Whether it is one host on the internet, and so none of a cluster's or a cloud's own."""
    ip = _unwrapped(ipaddress.ip_address(address))
    is_unicast = not ip.is_multicast if ip.version == 4 else ip in _GLOBAL_UNICAST
    return is_unicast and ip.is_global and not any(ip in network for network in _NOT_PUBLIC)


def refusal_unless_public(address: str, port: int) -> str | None:
    """As `AllowedHosts.refusal`, for a host that is not on the list."""
    return None if is_public(address) else "it is no public address, so its host needs --allow-host"


def split_host(text: str) -> tuple[str, str]:
    """The host and the port, which may be empty, of `name:443`, `[::1]:443` or `::1`."""
    if text.startswith("["):
        host, _, port = text[1:].partition("]")
        return _plain(host), port.removeprefix(":")
    host, _, port = text.partition(":") if text.count(":") == 1 else (text, "", "")
    return _plain(host), port


def is_loopback(host: str) -> bool:
    try:
        ip = _unwrapped(ipaddress.ip_address(host))
    except ValueError:
        return _plain(host).rpartition(".")[2] == "localhost"
    return ip.is_loopback or ip.is_unspecified


def service_namespace(host: str) -> str | None:
    """The namespace in a name such as NAME.NAMESPACE.svc or POD.NAME.NAMESPACE.svc.cluster.local."""
    labels = _plain(host).split(".")
    return labels[labels.index("svc", 2) - 1] if "svc" in labels[2:] else None


def _plain(host: str) -> str:
    return host.lower().removesuffix(".")


def _unwrapped(ip: Address) -> Address:
    """The IPv4 address that an IPv6 one stands for, if it does."""
    if isinstance(ip, ipaddress.IPv4Address):
        return ip
    return ipaddress.IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip
