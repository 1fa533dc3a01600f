"""What each kind of entry in a transparency log says was signed, how and by whom."""

from base64 import b64decode
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from admission.images.keys import PublicKey, digest_like, key_bytes, load_certificates, load_keys
from admission.images.layouts import Content, Signature
from admission.values import Json


class _Logged(NamedTuple):
    value: bytes
    signer: bytes
    """A certificate or a public key, in DER."""


def is_about(body: Json, signature: Signature, signer: PublicKey | x509.Certificate) -> bool:
    """Whether an entry names this very signature, with its content and signer. Raises one of MALFORMED."""
    spec = body["spec"]
    match body["kind"], body["apiVersion"]:
        case "hashedrekord" | "rekord", "0.0.1":
            digest, content = bytes.fromhex(spec["data"]["hash"]["value"]), signature.message
            logged = [_with_pem(spec["signature"]["content"], spec["signature"]["publicKey"]["content"])]
        case "hashedrekord", "0.0.2":
            spec = spec["hashedRekordV002"]
            digest, content = b64decode(spec["data"]["digest"]), signature.message
            logged = [_with_verifier(spec["signature"])]
        case "dsse", "0.0.1":
            digest, content = bytes.fromhex(spec["payloadHash"]["value"]), signature.payload
            logged = [_with_pem(one["signature"], one["verifier"]) for one in spec["signatures"]]
        case "dsse", "0.0.2":
            spec = spec["dsseV002"]
            digest, content = b64decode(spec["payloadHash"]["digest"]), signature.payload
            logged = [_with_verifier(one) for one in spec["signatures"]]
        case "intoto", "0.0.1":
            # It lists no signature, but its digest is of the whole envelope, which holds this one.
            digest, content = bytes.fromhex(spec["content"]["hash"]["value"]), signature.blob
            logged = [_Logged(signature.value, _from_pem(spec["publicKey"]))]
        case "intoto", "0.0.2":
            digest, content = bytes.fromhex(spec["content"]["payloadHash"]["value"]), signature.payload
            listed = spec["content"]["envelope"]["signatures"]
            logged = [_with_pem(b64decode(one["sig"]), one["publicKey"]) for one in listed]  # encoded twice
        case _:
            return False
    expected = content if signature.content is Content.DIGEST else digest_like(digest, content)
    return digest == expected and any((signature.value, name) in logged for name in _names(signer, signature))


def _names(signer: PublicKey | x509.Certificate, signature: Signature) -> list[bytes]:
    if isinstance(signer, x509.Certificate):
        return [signer.public_bytes(Encoding.DER)]
    # Whoever signs with a key may have logged a certificate for it.
    own = (one for one in signature.certificates[:1] if one.public_key() == signer)
    return [key_bytes(signer), *(one.public_bytes(Encoding.DER) for one in own)]


def _with_pem(value: str | bytes, signer: str) -> _Logged:
    return _Logged(b64decode(value), _from_pem(signer))


def _with_verifier(signed: Json) -> _Logged:
    signer = signed["verifier"].get("x509Certificate") or signed["verifier"]["publicKey"]
    return _Logged(b64decode(signed["content"]), b64decode(signer["rawBytes"]))


def _from_pem(encoded: str) -> bytes:
    pem = b64decode(encoded).decode()
    if "CERTIFICATE-----" in pem:
        return load_certificates(pem)[0].public_bytes(Encoding.DER)
    return key_bytes(load_keys(pem)[0])
