"""What cosign stores in a registry, in the tag form or as bundles, read into one shape. None is verified."""

import base64
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import orjson
from cryptography import x509

from admission.errors import LookupFailed
from admission.images.keys import load_certificates
from admission.images.queries import ANY_STATEMENT
from admission.images.registry import Repository
from admission.limits import MIB, Deadline
from admission.values import Json, JsonObject, dig, dig_list, dig_map

MAX_SIGNATURES = 100
MAX_SIGNATURE_BYTES = 32 * MIB
LARGEST_SIGNATURE = MIB
"""Anything larger is an attestation, such as an SBOM."""

SIGNATURE_PREDICATE = "https://sigstore.dev/cosign/sign/v1"
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, x509.InvalidVersion)
"""What reading a stranger's JSON, base64 and DER can raise."""

_BUNDLE = "application/vnd.dev.sigstore.bundle"
_ENVELOPE = "application/vnd.dsse.envelope.v1+json"
_SIMPLE = "application/vnd.dev.cosign.simplesigning.v1+json"
_IN_TOTO = "application/vnd.in-toto+json"
# An index that a client keeps in place of the referrers API gives the type of the config, which is empty.
_WORTH_OPENING = (_BUNDLE, "application/vnd.dev.cosign.artifact.", "application/vnd.oci.empty.")


@dataclass(frozen=True, slots=True)
class Signature:
    payload: bytes
    is_statement: bool
    """Whether the payload is an in-toto statement in a DSSE envelope, or cosign's older JSON."""
    values: tuple[bytes, ...]
    certificates: tuple[x509.Certificate, ...]
    """The signer's first."""
    log_entries: tuple[JsonObject, ...]
    """As in a bundle."""
    timestamps: tuple[bytes, ...]
    stamped: bytes
    """What the timestamps are over."""

    @property
    def message(self) -> bytes:
        if not self.is_statement:
            return self.payload
        return b"DSSEv1 %d %b %d %b" % (len(_IN_TOTO), _IN_TOTO.encode(), len(self.payload), self.payload)


def under_tag(
    repository: Repository, digest: str, prefix: str, predicate: str, deadline: Deadline
) -> list[Signature]:
    """With no predicate type, the signatures; else the attestations that may be of that type."""
    suffix = "sig" if predicate in ("", ANY_STATEMENT) else "att"
    manifest = repository.manifest(f"{prefix}{digest.replace(':', '-')}.{suffix}", deadline)
    layers = dig_list(manifest.content, "layers") if manifest else []
    wanted = (one for one in layers if _may_be(predicate, dig(one, "annotations", "predicateType")))
    return _download(repository, wanted, deadline)


def among_referrers(
    repository: Repository, digest: str, predicate: str, deadline: Deadline
) -> list[Signature]:
    def is_wanted(described: Json) -> bool:
        label = dig(described, "annotations", "dev.sigstore.bundle.predicateType")
        kind = str(dig(described, "artifactType") or _BUNDLE)
        return kind.startswith(_WORTH_OPENING) and _may_be(predicate, label)

    descriptors = _bounded(filter(is_wanted, repository.referrers(digest, deadline)))
    manifests = (repository.child(descriptor, deadline) for descriptor in descriptors)
    contents = (manifest.content for manifest in manifests if manifest and is_wanted(manifest.content))
    layers = (layer for content in contents for layer in dig_list(content, "layers"))
    return _download(repository, (layer for layer in layers if predicate or not _is_large(layer)), deadline)


def _is_large(layer: Json) -> bool:
    return type(size := dig(layer, "size")) is int and size > LARGEST_SIGNATURE


def _may_be(predicate: str, label: Json) -> bool:
    """A label only saves fetching what is of no use. cosign 3.0 labels every bundle as a signature."""
    return "/" not in str(label) or label == SIGNATURE_PREDICATE or predicate in (label, ANY_STATEMENT)


def _bounded(items: Iterable[Json]) -> list[Json]:
    listed = list(islice(items, MAX_SIGNATURES + 1))
    if len(listed) > MAX_SIGNATURES:
        raise LookupFailed(f"the image has more signatures than the limit of {MAX_SIGNATURES}")
    return listed


def _download(repository: Repository, layers: Iterable[Json], deadline: Deadline) -> list[Signature]:
    signed = (one for one in layers if str(dig(one, "mediaType")).startswith((_BUNDLE, _ENVELOPE, _SIMPLE)))
    found: list[Signature] = []
    total = 0
    for layer in _bounded(signed):
        blob = repository.blob(layer, deadline)
        if (total := total + len(blob)) > MAX_SIGNATURE_BYTES:
            raise LookupFailed(f"the image's signatures went past the limit of {MAX_SIGNATURE_BYTES:,} bytes")
        try:
            found += (
                _from_bundle(blob) if layer["mediaType"].startswith(_BUNDLE) else _from_layer(layer, blob)
            )
        except MALFORMED:
            continue  # it signs nothing, and must not hide those that do
    return found


def _from_bundle(blob: bytes) -> Iterator[Signature]:
    bundle = orjson.loads(blob)
    material = bundle["verificationMaterial"]
    chain = dig_list(material, "x509CertificateChain", "certificates") or [material.get("certificate")]
    stamps = dig_list(material, "timestampVerificationData", "rfc3161Timestamps")
    payload, values = _open(bundle["dsseEnvelope"])
    yield Signature(
        payload,
        True,
        values,
        tuple(x509.load_der_x509_certificate(base64.b64decode(one["rawBytes"])) for one in chain if one),
        tuple(dig_list(material, "tlogEntries")),
        tuple(base64.b64decode(stamp["signedTimestamp"]) for stamp in stamps),
        values[0],
    )


def _from_layer(layer: JsonObject, blob: bytes) -> Iterator[Signature]:
    notes = {key.rpartition("/")[2]: value for key, value in dig_map(layer, "annotations").items()}
    is_statement = layer["mediaType"] == _ENVELOPE
    payload, values = (
        _open(orjson.loads(blob)) if is_statement else (blob, (base64.b64decode(notes["signature"]),))
    )
    pem, stamp = notes.get("certificate"), notes.get("rfc3161timestamp")
    yield Signature(
        payload,
        is_statement,
        values,
        load_certificates(pem + notes.get("chain", "")) if pem else (),
        (_as_entry(orjson.loads(notes["bundle"])),) if notes.get("bundle") else (),
        (base64.b64decode(orjson.loads(stamp)["SignedRFC3161Timestamp"]),) if stamp else (),
        blob if is_statement else values[0],
    )


def _open(envelope: Json) -> tuple[bytes, tuple[bytes, ...]]:
    if envelope["payloadType"] != _IN_TOTO:
        raise ValueError("the envelope holds no statement")
    values = tuple(base64.b64decode(one["sig"]) for one in envelope["signatures"][:MAX_SIGNATURES])
    return base64.b64decode(envelope["payload"]), values


def _as_entry(promise: Json) -> JsonObject:
    signed = promise["Payload"]
    return {
        "canonicalizedBody": signed["body"],
        "integratedTime": signed["integratedTime"],
        "logIndex": signed["logIndex"],
        "logId": {"keyId": base64.b64encode(bytes.fromhex(signed["logID"])).decode()},
        "inclusionPromise": {"signedEntryTimestamp": promise["SignedEntryTimestamp"]},
    }
