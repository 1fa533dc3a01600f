"""Guarantee 14, with the apiserver calling a Service over HTTP/1.1, as it does in production."""

import json
import ssl
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from devtools.process import free_port
from tests.support.engine import chain
from tests.support.reviews import captured

CONFIGURATION = "apiserver.config.k8s.io/v1"


def client_identity(folder):
    """The paths of a client's certificate and key, with its new CA beside them as ca.crt."""
    keys = {name: ec.generate_private_key(ec.SECP256R1()) for name in ("ca", "client")}
    now, day = datetime.now(UTC), timedelta(days=1)
    for name, key in keys.items():
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={text}") for text in ("ca", name))
        builder = x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        builder = builder.add_extension(x509.BasicConstraints(name == "ca", None), critical=True)
        (folder / f"{name}.crt").write_bytes(
            builder.sign(keys["ca"], hashes.SHA256()).public_bytes(Encoding.PEM)
        )
    secret = keys["client"].private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (folder / "client.key").write_bytes(secret)
    return folder / "client.crt", folder / "client.key"


def admission_configuration(folder, identity):
    user = {"client-certificate": str(identity[0]), "client-key": str(identity[1])}
    kubeconfig = {"apiVersion": "v1", "kind": "Config", "users": [{"name": "*", "user": user}]}
    (credentials := folder / "webhooks.kubeconfig").write_text(json.dumps(kubeconfig))
    settings = {
        "apiVersion": CONFIGURATION,
        "kind": "WebhookAdmissionConfiguration",
        "kubeConfigFile": str(credentials),
    }
    plugins = [
        {"name": f"{kind}AdmissionWebhook", "configuration": settings} for kind in ("Mutating", "Validating")
    ]
    body = {"apiVersion": CONFIGURATION, "kind": "AdmissionConfiguration", "plugins": plugins}
    (path := folder / "admission.json").write_text(json.dumps(body))
    return path


@pytest.fixture(scope="module")
def apiserver_identity(tmp_path_factory):
    return client_identity(tmp_path_factory.mktemp("apiserver"))


@pytest.fixture(scope="module")
def server(new_control_plane, new_gatehouse, apiserver_identity):
    folder = apiserver_identity[0].parent
    cluster = new_control_plane(
        f"--admission-control-config-file={admission_configuration(folder, apiserver_identity)}"
    )
    port = free_port()
    cluster.kubectl("create", "namespace", "guard", check=True)
    cluster.kubectl(
        "create", "service", "externalname", "hook", "--external-name=127.0.0.1", "-n=guard", check=True
    )
    flags = f"--client-ca={folder / 'ca.crt'}", f"--webhook-service=guard/hook:{port}"
    server = new_gatehouse(*flags, cluster=cluster, port=port)
    server.publish(chain({"plugin": "DenyIngresses"}))
    return server


def test_the_apiserver_is_let_in(server):
    result = server.cluster.kubectl("create", "ingress", "shop", "--rule=shop.example/=web:80")
    assert "denied the request: [DenyIngresses]" in result.stderr


@pytest.mark.parametrize("has_certificate", [False, True], ids=["no certificate", "one from another CA"])
def test_nobody_else_is(server, tmp_path, has_certificate):
    trust = server.trust()
    if has_certificate:
        trust.load_cert_chain(*client_identity(tmp_path))
    before = server.metric("gatehouse_review_seconds_count")
    with pytest.raises((httpx.TransportError, ssl.SSLError)):
        httpx.post(f"{server.url}/validate", json=captured(), verify=trust, trust_env=False, timeout=60)
    assert server.metric("gatehouse_review_seconds_count") == before
    assert server.status("/readyz").status_code == 200
