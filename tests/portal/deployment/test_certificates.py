"""The certificates that a first start makes, and what later starts keep."""

import ipaddress
from datetime import timedelta

import pytest
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store

from admission.base.errors import PolicyError
from portal.deployment import certificates
from portal.deployment.certificates import certificate_in

SERVICE = "gatehouse.system.svc"


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_trusted(folder, name):
    authority, leaf = (x509.load_pem_x509_certificate(files(folder)[f]) for f in ("ca.crt", "tls.crt"))
    verifier = PolicyBuilder().store(Store([authority])).build_server_verifier(name)
    assert verifier.verify(leaf, []) == [leaf, authority]


def test_a_first_start_covers_loopback_and_the_given_names_and_hides_the_keys(tmp_path):
    certificate_in(tmp_path, [SERVICE, "192.0.2.7"])
    addresses = (x509.IPAddress(ipaddress.ip_address(text)) for text in ("127.0.0.1", "192.0.2.7"))
    for name in (x509.DNSName("localhost"), x509.DNSName(SERVICE), *addresses):
        assert_trusted(tmp_path, name)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("*.key")} == {0o600}


LEAF, ALL = {"tls.crt", "tls.key"}, {"tls.crt", "tls.key", "ca.crt", "ca.key"}
RESTARTS = {  # name: (hosts, the file that is emptied, the files that are made anew)
    "nothing changed": ([SERVICE], None, set()),
    "a name less": ([], None, set()),
    "a new name": (["other.example"], None, LEAF),
    "a damaged key": ([SERVICE], "tls.key", LEAF),
    "a damaged CA": ([SERVICE], "ca.crt", ALL),
}


@pytest.mark.parametrize("hosts, emptied, renewed", RESTARTS.values(), ids=list(RESTARTS))
def test_a_later_start_makes_only_what_it_must(tmp_path, hosts, emptied, renewed):
    certificate_in(tmp_path, [SERVICE])
    before = files(tmp_path)
    if emptied:
        (tmp_path / emptied).write_text("")
    certificate_in(tmp_path, hosts)
    assert {name for name, content in files(tmp_path).items() if content != before[name]} == renewed
    assert_trusted(tmp_path, x509.DNSName((hosts or [SERVICE])[0]))


def test_certificates_near_their_end_are_renewed(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(certificates, "LIFETIME", timedelta(days=20))
        certificate_in(tmp_path, [])
    before = files(tmp_path)
    certificate_in(tmp_path, [])
    assert not before.items() & files(tmp_path).items()


def test_someone_elses_certificate_is_left_alone(tmp_path):
    certificate_in(tmp_path, [])
    (tmp_path / "ca.key").unlink()
    before = files(tmp_path)
    certificate_in(tmp_path, [SERVICE])
    assert files(tmp_path) == before
    (tmp_path / "tls.key").write_text("")
    with pytest.raises(PolicyError, match="holds no usable certificate"):
        certificate_in(tmp_path, [])
