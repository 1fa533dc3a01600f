"""Addresses and their ranges."""

from collections.abc import Iterator
from ipaddress import IPv4Network, IPv6Network, collapse_addresses, ip_network
from typing import Any

from admission.languages.rego.builtins.registry import (
    ANY,
    ARRAY,
    COLLECTION,
    SET,
    STRING,
    all_of,
    builtin,
    require,
)
from admission.languages.rego.meter import charge, charge_items
from admission.languages.rego.values import Set, Value, entries, set_of

_MAPPED = IPv6Network("::ffff:0:0/96")


def _network(text: str, may_be_address: bool = False) -> Any:
    """Go knows no zones or netmasks, and takes an IPv4 address that is written as IPv6 for IPv4."""
    charge(30)
    _, slash, length = text.partition("/")
    require(len(text) < 100 and "%" not in text and (length.isdigit() if slash else may_be_address))
    network = ip_network(text, strict=False)
    if isinstance(network, IPv6Network) and network.subnet_of(_MAPPED):
        return IPv4Network((network.network_address.ipv4_mapped, network.prefixlen - _MAPPED.prefixlen))
    return network


@builtin("net.cidr_is_valid", ANY)
def is_valid(text: Value) -> bool:
    try:
        return type(text) is str and _network(text) is not None
    except ValueError:
        return False


@builtin("net.cidr_contains", STRING, STRING)
@builtin("net.cidr_overlap", STRING, STRING)
def contains(outer: str, inner: str) -> bool:
    whole, part = _network(outer), _network(inner, may_be_address=True)
    return bool(whole.version == part.version and part.subnet_of(whole))


@builtin("net.cidr_intersects", STRING, STRING)
def intersects(left: str, right: str) -> bool:
    return bool(_network(left).overlaps(_network(right)))


@builtin("net.cidr_contains_matches", STRING | COLLECTION, STRING | COLLECTION)
def containing_pairs(outers: Value, inners: Value) -> Set:
    return set_of(
        [outer_key, inner_key]
        for outer_key, outer in _labelled(outers)
        for inner_key, inner in _labelled(inners)
        if contains(outer, inner)
    )


def _labelled(given: Value) -> Iterator[tuple[Value, str]]:
    """An item is a range, or an array that begins with one."""
    for key, item in [(given, given)] if type(given) is str else entries(given):
        text = item[0] if type(item) is list and item else item
        require(type(text) is str)
        yield key, text


@builtin("net.cidr_expand", STRING)
def expand(text: str) -> Set:
    network = _network(text)
    charge_items(network.num_addresses)
    found = Set()
    for address in map(str, network):
        charge(10)
        found[address] = address
    return found


@builtin("net.cidr_merge", ARRAY | SET)
def merge(texts: Value) -> Set:
    networks = [_network(text) if "/" in text else _classful(text) for text in all_of(texts, STRING)]
    families = ([network for network in networks if network.version == version] for version in (4, 6))
    return set_of(str(network) for family in families for network in collapse_addresses(family))


def _classful(text: str) -> Any:
    """A bare IPv4 address stands for the network of its class."""
    address = _network(text, may_be_address=True)
    require(address.version == 4)
    first = address.network_address.packed[0]
    return address.supernet(new_prefix=8 if first < 128 else 16 if first < 192 else 24)
