"""A client certificate, and the configuration with which an apiserver presents it."""

import json
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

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
