"""cosign's two layouts, a bundle or a layer under a tag, read into one shape. Nothing is verified here."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

import orjson
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm

from admission.images.keys import load_certificates
from admission.values import Json, JsonObject, dig_list, dig_map

MALFORMED = (
    *(ValueError, LookupError, TypeError, AttributeError, OverflowError, UnsupportedAlgorithm),
    *(x509.InvalidVersion, x509.DuplicateExtension, x509.UnsupportedGeneralNameType),
)
"""What reading a stranger's JSON, base64 and DER can raise."""

BUNDLE = "application/vnd.dev.sigstore.bundle"
ENVELOPE = "application/vnd.dsse.envelope.v1+json"
SIMPLE = "application/vnd.dev.cosign.simplesigning.v1+json"

_IN_TOTO = "application/vnd.in-toto+json"
_FIRST_BUNDLE = f"{BUNDLE}+json;version=0.1"
_BUNDLES = (_FIRST_BUNDLE, f"{BUNDLE}+json;version=0.2", f"{BUNDLE}+json;version=0.3", f"{BUNDLE}.v0.3+json")


class Content(Enum):
    """What a signature's payload is."""

    CLAIM = auto()
    """cosign's older JSON, which names an image's digest."""
    STATEMENT = auto()
    """An in-toto statement, from a DSSE envelope."""
    DIGEST = auto()
    """The bytes of a digest: what was signed is the image's manifest itself."""


@dataclass(frozen=True, slots=True)
class Signature:
    """It has one value, so that no check can be met by one signature and the next by another."""

    value: bytes
    content: Content
    payload: bytes
    certificates: tuple[x509.Certificate, ...]
    """The signer's first."""
    log_entries: tuple[JsonObject, ...]
    """As in a bundle."""
    timestamps: tuple[bytes, ...]
    blob: bytes
    """As the registry has it."""
    bundle_type: str = ""
    """Empty in the tag form."""
    flaw: str = ""
    """Why it cannot count, whoever made it."""

    @property
    def message(self) -> bytes:
        if self.content is not Content.STATEMENT:
            return self.payload
        return b"DSSEv1 %d %b %d %b" % (len(_IN_TOTO), _IN_TOTO.encode(), len(self.payload), self.payload)

    @property
    def stamped(self) -> bytes:
        """What the timestamps are over. In the tag form, cosign has a whole envelope stamped."""
        return self.blob if self.content is Content.STATEMENT and not self.bundle_type else self.value

    @property
    def needs_inclusion_proof(self) -> bool:
        """The older layouts have only the log's promise to include the entry."""
        return self.bundle_type not in ("", _FIRST_BUNDLE)


def from_bundle(blob: bytes) -> Iterator[Signature]:
    """Raises one of MALFORMED."""
    bundle = orjson.loads(blob)
    material = bundle["verificationMaterial"]
    chain = dig_list(material, "x509CertificateChain", "certificates") or [material.get("certificate")]
    certificates = [x509.load_der_x509_certificate(base64.b64decode(one["rawBytes"])) for one in chain if one]
    stamps = dig_list(material, "timestampVerificationData", "rfc3161Timestamps")
    if signed := bundle.get("messageSignature"):
        content, payload = Content.DIGEST, base64.b64decode(signed["messageDigest"]["digest"])
        values = [signed["signature"]]
    else:
        content, (payload, values) = Content.STATEMENT, _open(bundle["dsseEnvelope"])
    flaws = {
        "the bundle is of an unknown version": bundle["mediaType"] not in _BUNDLES,
        "the bundle holds more than one signature": len(values) > 1 or (signed and "dsseEnvelope" in bundle),
        "the bundle brings a root certificate": any(one.issuer == one.subject for one in certificates[1:]),
    }
    yield Signature(
        value=base64.b64decode(values[0]),
        content=content,
        payload=payload,
        certificates=tuple(certificates),
        log_entries=tuple(dig_list(material, "tlogEntries")),
        timestamps=tuple(base64.b64decode(stamp["signedTimestamp"]) for stamp in stamps),
        blob=blob,
        bundle_type=bundle["mediaType"],
        flaw=next((flaw for flaw, found in flaws.items() if found), ""),
    )


def from_layer(layer: JsonObject, blob: bytes) -> Iterator[Signature]:
    """Several may have signed one envelope, and each is judged alone. Raises one of MALFORMED."""
    notes = {key.rpartition("/")[2]: value for key, value in dig_map(layer, "annotations").items()}
    if layer["mediaType"] == ENVELOPE:
        content, (payload, values) = Content.STATEMENT, _open(orjson.loads(blob))
    else:
        content, payload, values = Content.CLAIM, blob, [notes["signature"]]
    pem, stamp = notes.get("certificate"), notes.get("rfc3161timestamp")
    certificates = load_certificates(pem + notes.get("chain", "")) if pem else ()
    entries = (_as_entry(orjson.loads(notes["bundle"])),) if notes.get("bundle") else ()
    stamps = (base64.b64decode(orjson.loads(stamp)["SignedRFC3161Timestamp"]),) if stamp else ()
    for value in values:
        yield Signature(base64.b64decode(value), content, payload, certificates, entries, stamps, blob)


def _open(envelope: Json) -> tuple[bytes, list[str]]:
    if envelope["payloadType"] != _IN_TOTO:
        raise ValueError("the envelope holds no statement")
    return base64.b64decode(envelope["payload"]), [one["sig"] for one in envelope["signatures"]]


def _as_entry(promise: Json) -> JsonObject:
    signed = promise["Payload"]
    return {
        "canonicalizedBody": signed["body"],
        "integratedTime": signed["integratedTime"],
        "logIndex": signed["logIndex"],
        "logId": {"keyId": base64.b64encode(bytes.fromhex(signed["logID"])).decode()},
        "inclusionPromise": {"signedEntryTimestamp": promise["SignedEntryTimestamp"]},
    }
