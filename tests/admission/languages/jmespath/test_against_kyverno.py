import json
from datetime import UTC, datetime
from ipaddress import ip_address, ip_network

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from admission.languages.jmespath import compile_expression
from admission.values import same
from tests.admission.languages.jmespath.cases import DATA, FAILURES, RESULTS
from tests.admission.languages.jmespath.door import FixedDoor

pytestmark = pytest.mark.servers


@pytest.fixture
def query(kyverno, tmp_path):
    def run(source, data=DATA):
        (tmp_path / "data.json").write_text(json.dumps(data))
        return kyverno("jp", "query", "--compact", "--input", tmp_path / "data.json", source)

    return run


def test_kyverno_gives_the_same_results(query):
    results = json.loads(query(f"[{', '.join(RESULTS)}]").stdout.splitlines()[-1])
    assert [
        source for source, got in zip(RESULTS, results, strict=True) if not same(got, RESULTS[source])
    ] == []


def test_kyverno_fails_on_the_same_expressions(query):
    assert [source for source in FAILURES if "error evaluating" not in query(source).stderr] == []


def test_certificates_and_requests_decode_alike(query):
    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name.from_rfc4514_string("CN=a.example,OU=one,OU=two,O=Acme,C=US")
    url = x509.UniformResourceIdentifier("spiffe://a.example/b?c=1")
    names = x509.SubjectAlternativeName([x509.DNSName("a.example"), x509.IPAddress(ip_address("::1")), url])
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 7, datetime(2020, 1, 1, tzinfo=UTC), datetime(2030, 1, 1, tzinfo=UTC)
    )
    plain = builder.sign(key, hashes.SHA384())
    for extension in (
        names,
        x509.BasicConstraints(ca=True, path_length=0),
        x509.KeyUsage(True, False, True, False, True, True, False, True, False),
        x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.CLIENT_AUTH, x509.ObjectIdentifier("1.2.3")]),
        x509.NameConstraints([x509.DNSName("example")], [x509.IPAddress(ip_network("10.0.0.0/8"))]),
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.CRLDistributionPoints([x509.DistributionPoint([url], None, None, None)]),
    ):
        builder = builder.add_extension(extension, critical=False)
    request = x509.CertificateSigningRequestBuilder(name).sign(key, hashes.SHA256())
    signed = (plain, builder.sign(key, hashes.SHA256()), request)
    pems = [each.public_bytes(serialization.Encoding.PEM).decode() for each in signed]

    source = "pems[].x509_decode(@)"
    theirs = json.loads(query(source, {"pems": pems}).stdout.splitlines()[-1])
    assert compile_expression(source).search({"pems": pems}, FixedDoor()) == theirs
