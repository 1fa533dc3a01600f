"""Keyless bundles, as the sigstore library judges them. Import this only on use: the library is slow to load.

The library is given a trust root and calls no service. It does not look at when a root's logs and
certificate authorities were in use, so a bundle must pass Gatehouse's own checks too.
"""

import base64
import tempfile
from functools import lru_cache

import orjson
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding
from sigstore.errors import Error
from sigstore.hashes import Hashed
from sigstore.models import Bundle, InvalidBundle, TrustedRoot
from sigstore.verify import Verifier

from admission.base.errors import LookupFailed
from admission.images.certificates import is_authority, published_stamps
from admission.images.keys import PublicKey, SignatureRejected, key_bytes, key_id
from admission.images.layouts import Content, Signature
from admission.images.trust import Chain, TrustRoot
from admission.values import JsonObject, dig

_P256 = "PKIX_ECDSA_P256_SHA_256"
_ENTRIES = {
    Content.STATEMENT: (("dsse", "0.0.1"), ("hashedrekord", "0.0.2")),
    Content.DIGEST: (("hashedrekord", "0.0.1"), ("hashedrekord", "0.0.2")),
}
# The periods have been applied by then, and the library takes the end of one to lie outside it.
_ALWAYS = {"start": "1970-01-01T00:00:00Z"}
_NOWHERE = "https://unused.invalid"


class _AnySigner:
    """The policy's identities have been checked by then."""

    def verify(self, cert: x509.Certificate) -> None:
        pass


def check_bundle(signature: Signature, root: TrustRoot) -> None:
    """Raises SignatureRejected if the library knows bundles of this sort, and refuses this one."""
    if not _is_supported(signature, root):
        return
    try:
        bundle = Bundle.from_json(signature.blob)
    except InvalidBundle:
        return  # such as one in several logs, or an early one with only the log's promise
    except Error as error:
        raise _refusal(error) from None
    verifier = _verifier(orjson.dumps(_as_document(root)))
    try:
        if signature.content is Content.STATEMENT:
            verifier.verify_dsse(bundle, _AnySigner())
        else:
            digest = Hashed.model_validate({"algorithm": "SHA2_256", "digest": signature.payload})
            verifier.verify_artifact(digest, bundle, _AnySigner())
    except (Error, x509.ExtensionNotFound) as error:
        raise _refusal(error) from None


def _refusal(error: Exception) -> SignatureRejected:
    return SignatureRejected(f"the bundle breaks Sigstore's rules: {' '.join(str(error).split())[:300]}")


def _is_supported(signature: Signature, root: TrustRoot) -> bool:
    """The library refuses these others, sound or not."""
    leaf, *intermediates = signature.certificates
    kind = dig(signature.log_entries[0], "kindVersion")
    names_clocks = all(len(one.value) > 1 and not is_authority(one.value[0]) for one in root.clocks)
    return (
        (dig(kind, "kind"), dig(kind, "version")) in _ENTRIES[signature.content]
        and _key_type(leaf.public_key()) == _P256
        and not intermediates
        and len(published_stamps(leaf)) == 1
        and all(_key_type(log.value) for log in (*root.logs, *root.certificate_logs))
        and (not signature.timestamps or (bool(root.clocks) and names_clocks))
    )


@lru_cache(maxsize=64)
def _verifier(root: bytes) -> Verifier:
    try:
        with tempfile.NamedTemporaryFile(buffering=0) as file:  # the library reads a root only from a file
            file.write(root)
            return Verifier(trusted_root=TrustedRoot.from_file(file.name))
    except OSError as error:
        raise LookupFailed(f"the trust root cannot be put in a temporary file: {error.strerror}") from None


def _as_document(root: TrustRoot) -> JsonObject:
    """A policy may have replaced parts of the root, so the administrator's file will not do."""
    return {
        "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
        "tlogs": [_log(one.value) for one in root.logs],
        "ctlogs": [_log(one.value) for one in root.certificate_logs],
        "certificateAuthorities": [_authority(one.value) for one in root.authorities],
        "timestampAuthorities": [_authority(one.value) for one in root.clocks],
    }


def _log(key: PublicKey) -> JsonObject:
    return {
        "baseUrl": _NOWHERE,
        "hashAlgorithm": "SHA2_256",
        "publicKey": {"rawBytes": _text(key_bytes(key)), "keyDetails": _key_type(key), "validFor": _ALWAYS},
        "logId": {"keyId": _text(key_id(key))},
    }


def _authority(chain: Chain) -> JsonObject:
    return {
        "subject": {"organization": "unused", "commonName": "unused"},
        "uri": _NOWHERE,
        "certChain": {"certificates": [{"rawBytes": _text(one.public_bytes(Encoding.DER))} for one in chain]},
        "validFor": _ALWAYS,
    }


def _key_type(key: PublicKey) -> str:
    if isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, ec.SECP256R1):
        return _P256
    if isinstance(key, rsa.RSAPublicKey):
        return "PKIX_RSA_PKCS1V15_2048_SHA256"  # the library takes the size from the key
    return "PKIX_ED25519" if isinstance(key, ed25519.Ed25519PublicKey) else ""


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()
