"""A Sigstore of the tests' own, with no server: a CA, a certificate log and a transparency log."""

import base64
import hashlib
import struct
import time
from datetime import UTC, datetime, timedelta

import orjson
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

ISSUER = "https://issuer.example"
IN_TOTO = "application/vnd.in-toto+json"
SIGN = "https://sigstore.dev/cosign/sign/v1"


def new_key():
    return ec.generate_private_key(ec.SECP256R1())


def b64(data):
    return base64.b64encode(data).decode()


def sha256(data):
    return hashlib.sha256(data).digest()


def sign(key, message):
    return key.sign(message, ec.ECDSA(hashes.SHA256()))


def encoded(holder, encoding=Encoding.DER):
    """A certificate, or the public half of a key."""
    if isinstance(holder, x509.Certificate):
        return holder.public_bytes(encoding)
    return holder.public_key().public_bytes(encoding, PublicFormat.SubjectPublicKeyInfo)


def pem(holder):
    return encoded(holder, Encoding.PEM).decode()


def private_pem(key):
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()


def _usage(*names):
    every = "digital_signature content_commitment key_encipherment data_encipherment key_agreement key_cert_sign crl_sign encipher_only decipher_only"
    return x509.KeyUsage(**{name: name in names for name in every.split()})


def _sized(data, width=2):
    return len(data).to_bytes(width) + data


def _tree(leaves, index):
    """The root of RFC 6962's tree, and the path to one leaf."""
    if len(leaves) == 1:
        return sha256(b"\0" + leaves[0]), []
    split = 1 << (len(leaves) - 1).bit_length() - 1
    (left, in_left), (right, in_right) = _tree(leaves[:split], index), _tree(leaves[split:], index - split)
    return sha256(b"\1" + left + right), [*in_left, right] if index < split else [*in_right, left]


class Authority:
    def __init__(self):
        self.key, self.certificate_log, self.log = new_key(), new_key(), new_key()
        self.name = x509.Name.from_rfc4514_string("CN=Tests,O=Gatehouse")
        self.root = (
            self._builder(self.key, datetime.now(UTC) - timedelta(days=30), timedelta(days=60), self.name)
            .add_extension(x509.BasicConstraints(True, None), True)
            .add_extension(_usage("key_cert_sign", "crl_sign"), True)
            .sign(self.key, hashes.SHA256())
        )

    def _builder(self, key, start, lifetime, name):
        return (
            x509.CertificateBuilder(self.name, name, key.public_key(), x509.random_serial_number())
            .not_valid_before(start)
            .not_valid_after(start + lifetime)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()), False)
        )

    def issue(self, key, email="dev@example.com", at=None, published=True, usage=x509.OID_CODE_SIGNING):
        """Good for an hour around `at`."""
        at = at or time.time()
        builder = self._builder(key, datetime.fromtimestamp(at - 600, UTC), timedelta(hours=1), x509.Name([]))
        builder = (
            builder.add_extension(_usage("digital_signature"), True)
            .add_extension(x509.ExtendedKeyUsage([usage]), usage == x509.OID_TIME_STAMPING)
            .add_extension(x509.SubjectAlternativeName([x509.RFC822Name(email)]), True)
        )
        for number, text in ((1, ISSUER), (5, "shop/web")):
            oid = x509.ObjectIdentifier(f"1.3.6.1.4.1.57264.1.{number}")
            builder = builder.add_extension(x509.UnrecognizedExtension(oid, text.encode()), False)
        certificate = builder.sign(self.key, hashes.SHA256())
        if not published:
            return certificate
        moment = struct.pack(">Q", int(at * 1000))
        entry = sha256(encoded(self.key)) + _sized(certificate.tbs_certificate_bytes, 3)
        signature = sign(self.certificate_log, b"\0\0" + moment + b"\0\1" + entry + b"\0\0")
        stamp = b"\0" + sha256(encoded(self.certificate_log)) + moment + b"\0\0\4\3" + _sized(signature)
        octets = b"\4" + _sized(_sized(_sized(stamp)), 1)
        extension = x509.UnrecognizedExtension(x509.ObjectIdentifier("1.3.6.1.4.1.11129.2.4.2"), octets)
        return builder.add_extension(extension, False).sign(self.key, hashes.SHA256())

    def promise(self, kind, spec, at=None, version="0.0.1"):
        """A log entry, as cosign puts it on a layer."""
        body = orjson.dumps({"apiVersion": version, "kind": kind, "spec": spec}, option=orjson.OPT_SORT_KEYS)
        payload = {
            "body": b64(body),
            "integratedTime": int(at or time.time()),
            "logID": sha256(encoded(self.log)).hex(),
            "logIndex": 4,
        }
        return {"SignedEntryTimestamp": b64(sign(self.log, orjson.dumps(payload))), "Payload": payload}

    def proof(self, body, index=4, size=7):
        root, path = _tree([body if n == index else bytes([n]) for n in range(size)], index)
        note = f"127.0.0.1 - 1\n{size}\n{b64(root)}\n"
        line = b64(sha256(encoded(self.log))[:4] + sign(self.log, note.encode()))
        return {
            "logIndex": str(index),
            "rootHash": b64(root),
            "treeSize": str(size),
            "hashes": [b64(one) for one in path],
            "checkpoint": {"envelope": f"{note}\n\N{EM DASH} 127.0.0.1 {line}\n"},
        }

    def bundle(self, digest, key, certificate=None, at=None, predicate=SIGN):
        """A signature of the digest, in the log."""
        subject = {"digest": {"sha256": digest.removeprefix("sha256:")}}
        statement = {
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [subject],
            "predicateType": predicate,
        }
        payload = orjson.dumps(statement | {"predicate": {}})
        signature = b64(sign(key, f"DSSEv1 {len(IN_TOTO)} {IN_TOTO} {len(payload)} ".encode() + payload))
        envelope = {"payload": b64(payload), "payloadType": IN_TOTO, "signatures": [{"sig": signature}]}
        spec = {
            "envelopeHash": {"algorithm": "sha256", "value": sha256(orjson.dumps(envelope)).hex()},
            "payloadHash": {"algorithm": "sha256", "value": sha256(payload).hex()},
            "signatures": [{"signature": signature, "verifier": b64(pem(certificate or key).encode())}],
        }
        promise = self.promise("dsse", spec, at)
        entry = {
            "logIndex": "4",
            "logId": {"keyId": b64(sha256(encoded(self.log)))},
            "kindVersion": {"kind": "dsse", "version": "0.0.1"},
            "integratedTime": str(promise["Payload"]["integratedTime"]),
            "inclusionPromise": {"signedEntryTimestamp": promise["SignedEntryTimestamp"]},
            "inclusionProof": self.proof(base64.b64decode(promise["Payload"]["body"])),
            "canonicalizedBody": promise["Payload"]["body"],
        }
        signer = (
            {"certificate": {"rawBytes": b64(encoded(certificate))}}
            if certificate
            else {"publicKey": {"hint": "a"}}
        )
        return {
            "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
            "verificationMaterial": signer | {"tlogEntries": [entry]},
            "dsseEnvelope": envelope,
        }
