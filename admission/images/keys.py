"""Public keys and certificates as people paste them, and the check of one signature."""

import base64
import hashlib
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TypeAlias

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa, utils
from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes

PublicKey: TypeAlias = PublicKeyTypes

_HASHES = {one().digest_size: one() for one in (hashes.SHA224, hashes.SHA256, hashes.SHA384, hashes.SHA512)}
_BLOCK = re.compile(r"-----BEGIN ([A-Z ]+)-----([^-]*)-----END \1-----")


class SignatureRejected(Exception):
    """A signature does not count, for this reason."""


@lru_cache(maxsize=256)
def load_keys(pem: str) -> tuple[PublicKey, ...]:
    """Raises ValueError unless there is at least one, and all are sound."""
    try:
        if keys := tuple(map(serialization.load_der_public_key, _blocks(pem, "PUBLIC KEY"))):
            return keys
    except (ValueError, UnsupportedAlgorithm):
        raise ValueError("the public key is damaged") from None
    raise ValueError("this is no public key in PEM form")


@lru_cache(maxsize=256)
def load_certificates(pem: str) -> tuple[x509.Certificate, ...]:
    """Raises ValueError unless there is at least one, and all are sound."""
    try:
        if certificates := tuple(map(x509.load_der_x509_certificate, _blocks(pem, "CERTIFICATE"))):
            return certificates
    except (ValueError, x509.InvalidVersion):
        raise ValueError("the certificate is damaged") from None
    raise ValueError("this is no certificate in PEM form")


def _blocks(pem: str, label: str) -> Iterator[bytes]:
    """YAML's folded and quoted styles lose the line breaks, so none is asked for."""
    return (base64.b64decode(body) for found, body in _BLOCK.findall(pem) if found.endswith(label))


def key_bytes(key: PublicKey) -> bytes:
    return key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)


def key_id(key: PublicKey) -> bytes:
    return hashlib.sha256(key_bytes(key)).digest()


def digest_like(other: bytes, content: bytes) -> bytes:
    """By the hash that gave the other digest. Raises KeyError if there is none of that size."""
    return hashlib.new(_HASHES[len(other)].name, content).digest()


def is_signed(key: PublicKey, signature: bytes, message: bytes, algorithm: str = "sha256") -> bool:
    if isinstance(key, ed25519.Ed25519PublicKey):
        try:
            key.verify(signature, message)
        except InvalidSignature:
            return False
        return True
    # Bundles pair each curve with the hash of its size, where older signatures use SHA-256 for all.
    size = key.key_size if isinstance(key, ec.EllipticCurvePublicKey) else 0
    names = {algorithm, {384: "sha384", 521: "sha512"}.get(size, algorithm)}
    return any(is_digest_signed(key, signature, hashlib.new(name, message).digest()) for name in names)


def is_digest_signed(key: PublicKey, signature: bytes, digest: bytes) -> bool:
    """Raises KeyError if no hash has digests of that size."""
    hashed = utils.Prehashed(_HASHES[len(digest)])
    try:
        if isinstance(key, rsa.RSAPublicKey):
            key.verify(signature, digest, padding.PKCS1v15(), hashed)
        elif isinstance(key, ec.EllipticCurvePublicKey):
            key.verify(signature, digest, ec.ECDSA(hashed))
        else:
            return False
    except InvalidSignature:
        return False
    return True
