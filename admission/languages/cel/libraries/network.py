"""Kubernetes' IP address and CIDR libraries."""

import re
from dataclasses import dataclass
from functools import partial
from ipaddress import IPv4Address, IPv6Address, ip_address

from admission.base.errors import EvaluationError
from admission.languages.cel.library import Library, succeeds
from admission.languages.cel.objects import Opaque, Type

library = Library()

_PREFIX_LENGTH = re.compile(r"0|[1-9][0-9]{0,2}")
_MAX_LENGTH = 100


@dataclass(frozen=True, slots=True)
class Ip(Opaque):
    address: IPv4Address | IPv6Address

    type_name = "net.IP"

    def plain(self) -> str:
        return str(self.address)


@dataclass(frozen=True, slots=True)
class Cidr(Opaque):
    """The address keeps its host bits."""

    address: IPv4Address | IPv6Address
    length: int

    type_name = "net.CIDR"

    def plain(self) -> str:
        return f"{self.address}/{self.length}"


for _kind in (Ip, Cidr):
    library.constants[_kind.type_name] = Type(_kind.type_name)
library.function("string", (Ip, Cidr), returns=str)(lambda value: value.plain())


@library.function("ip", str, returns=Ip, pure=True)
def ip(text: str) -> Ip:
    shown = text[:_MAX_LENGTH]
    try:
        address = ip_address(shown)
    except ValueError:
        raise EvaluationError(f'IP Address "{shown}" parse error during conversion from string') from None
    if isinstance(address, IPv6Address):
        if address.scope_id:
            raise EvaluationError(f'IP address "{shown}" with zone value is not allowed')
        if address.ipv4_mapped:
            raise EvaluationError(f'IPv4-mapped IPv6 address "{shown}" is not allowed')
    return Ip(address)


@library.function("cidr", str, returns=Cidr, pure=True)
def cidr(text: str) -> Cidr:
    host, _, length = text.rpartition("/")
    try:
        address = ip(host).address
    except EvaluationError as error:
        raise EvaluationError(f"network address parse error during conversion from string: {error}") from None
    if not _PREFIX_LENGTH.fullmatch(length) or int(length) > address.max_prefixlen:
        raise EvaluationError("network address parse error during conversion from string: bad prefix length")
    return Cidr(address, int(length))


library.function("isIP", str, returns=bool)(partial(succeeds, ip))
library.function("isCIDR", str, returns=bool)(partial(succeeds, cidr))
library.function("ip.isCanonical", str, returns=bool)(lambda text: ip(text).plain() == text)
library.method("family", Ip, returns=int)(lambda value: value.address.version)
library.method("isUnspecified", Ip, returns=bool)(lambda value: value.address.is_unspecified)
library.method("isLoopback", Ip, returns=bool)(lambda value: value.address.is_loopback)
library.method("isLinkLocalUnicast", Ip, returns=bool)(lambda value: value.address.is_link_local)
library.method("ip", Cidr, returns=Ip)(lambda block: Ip(block.address))
library.method("prefixLength", Cidr, returns=int)(lambda block: block.length)


@library.method("isLinkLocalMulticast", Ip, returns=bool)
def is_link_local_multicast(value: Ip) -> bool:
    packed = value.address.packed
    return packed[:3] == b"\xe0\0\0" if len(packed) == 4 else packed[0] == 0xFF and packed[1] & 0xF == 2


@library.method("isGlobalUnicast", Ip, returns=bool)
def is_global_unicast(value: Ip) -> bool:
    """As in Go, private ranges count as global."""
    address = value.address
    special = address.is_unspecified or address.is_loopback or address.is_multicast or address.is_link_local
    return not special and address.packed != b"\xff\xff\xff\xff"


@library.method("masked", Cidr, returns=Cidr)
def masked(block: Cidr) -> Cidr:
    host_bits = block.address.max_prefixlen - block.length
    return Cidr(type(block.address)(int(block.address) >> host_bits << host_bits), block.length)


@library.method("containsIP", Cidr, (Ip, str), returns=bool)
def contains_ip(block: Cidr, value: Ip | str) -> bool:
    address = (ip(value) if isinstance(value, str) else value).address
    return contains_cidr(block, Cidr(address, address.max_prefixlen))


@library.method("containsCIDR", Cidr, (Cidr, str), returns=bool)
def contains_cidr(block: Cidr, value: Cidr | str) -> bool:
    inner = cidr(value) if isinstance(value, str) else value
    if inner.address.version != block.address.version or inner.length < block.length:
        return False
    return masked(Cidr(inner.address, block.length)) == masked(block)
