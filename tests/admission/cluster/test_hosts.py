"""The checks on hosts and addresses, as pure functions."""

import pytest

from admission.cluster.hosts import AllowedHosts, service_namespace

NAMES = {  # name: (entries, host, port, allowed)
    "nothing by default": ([], "api.example", 443, False),
    "any port": (["api.example"], "api.example", 8443, True),
    "one port": (["api.example:443"], "api.example", 8443, False),
    "port not known": (["api.example:443"], "api.example", None, True),
    "case and the root's dot": (["API.example"], "api.EXAMPLE.", 443, True),
    "wildcard": (["*.shop.svc"], "prices.shop.svc", 80, True),
    "wildcard is no prefix": (["*.shop.svc"], "prices.shop.svc.example", 80, False),
    "name is no suffix": (["api.example"], "myapi.example", 443, False),
    "IPv6 with a port": (["[2001:db8::1]:443"], "2001:db8::1", 443, True),
    "bare IPv6": (["2001:db8::1"], "2001:db8::1", 80, True),
}


@pytest.mark.parametrize("entries, host, port, allowed", NAMES.values(), ids=list(NAMES))
def test_names(entries, host, port, allowed):
    assert AllowedHosts(entries).allows(host, port) is allowed


ADDRESSES = {  # name: (entries, address, a word of the refusal)
    "public": (["*"], "192.0.2.7", None),
    "a Service's": (["*.svc"], "10.96.0.7", None),
    "link-local, though listed": (["169.254.1.1"], "169.254.1.1", "link-local"),
    "link-local IPv6": (["*"], "fe80::1%eth0", "link-local"),
    "link-local, mapped": (["*"], "::ffff:169.254.1.1", "link-local"),
    "link-local, by NAT64": (["*"], "64:ff9b::a9fe:101", "link-local"),
    "metadata over IPv6": (["*"], "fd00:ec2::1", "metadata"),
    "unspecified": (["*", "localhost"], "0.0.0.0", "one host"),
    "loopback by wildcard": (["*"], "127.0.0.1", "loopback"),
    "loopback, mapped": (["*"], "::ffff:127.0.0.1", "loopback"),
    "loopback by name": (["localhost"], "::1", None),
    "loopback on another port": (["127.0.0.1:81", "*"], "127.0.0.1", "loopback"),
}


@pytest.mark.parametrize("entries, address, word", ADDRESSES.values(), ids=list(ADDRESSES))
def test_addresses(entries, address, word):
    refusal = AllowedHosts(entries).refusal(address, 80)
    assert word in refusal if word else refusal is None


@pytest.mark.parametrize(
    "host, namespace",
    [
        ("pg.db.svc", "db"),
        ("pg-0.pg.db.svc.cluster.local.", "db"),
        ("a.svc.svc", "svc"),
        ("pg.example", None),
    ],
)
def test_the_namespace_of_a_service(host, namespace):
    assert service_namespace(host) == namespace
