"""The keys, tokens and kubeconfigs of throwaway servers."""

import base64
import ipaddress
import json
import secrets
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

CONTROLLERS = "system:kube-controller-manager"
KIND_ADMIN = "kubernetes-admin"  # the administrator of a cluster made by kind, whom Kyverno's tests name

_GROUP_OF_USER = {
    "admin": "system:masters",
    "dev": "developers",
    CONTROLLERS: "system:masters",
    KIND_ADMIN: "system:masters",
}


def write_credentials(folder: Path, url: str) -> dict[str, str]:
    """Write tls.crt, tls.key, accounts.key, tokens.csv and USER.kubeconfig. Gives each user's token."""
    _write_key(folder / "accounts.key")
    certificate = write_certificate(folder, "kube-apiserver").read_bytes()
    tokens = {user: secrets.token_urlsafe() for user in _GROUP_OF_USER}
    rows = (f"{tokens[user]},{user},{user},{group}\n" for user, group in _GROUP_OF_USER.items())
    (folder / "tokens.csv").write_text("".join(rows))
    cluster = {"server": url, "certificate-authority-data": base64.b64encode(certificate).decode()}
    for user, token in tokens.items():
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "throwaway", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": user, "context": {"cluster": "throwaway", "user": user}}],
            "current-context": user,
        }
        (folder / f"{user}.kubeconfig").write_text(json.dumps(kubeconfig, indent=2))
    return tokens


def write_certificate(folder: Path, name: str) -> Path:
    """Write tls.key, and a tls.crt for 127.0.0.1 that is its own CA. Gives the certificate's path."""
    folder.mkdir(exist_ok=True)
    (folder / "tls.crt").write_bytes(_self_signed(_write_key(folder / "tls.key"), name))
    return folder / "tls.crt"


def _write_key(path: Path) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    path.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()))
    return key


def _self_signed(key: ec.EllipticCurvePrivateKey, common_name: str) -> bytes:
    name = x509.Name.from_rfc4514_string(f"CN={common_name}")
    now = datetime.now(UTC)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(hours=1),
        not_valid_after=now + timedelta(days=30),
    )
    return builder.add_extension(loopback, False).sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)
