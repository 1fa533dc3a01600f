"""Whether one signature, in either form, is an attestor's word about one digest."""

from contextlib import suppress
from datetime import UTC, datetime

import orjson
from cryptography import x509

from admission.base.limits import too_deep
from admission.images.certificates import check_identity, check_published, issuer_of
from admission.images.keys import (
    PublicKey,
    SignatureRejected,
    is_digest_signed,
    is_signed,
    load_certificates,
    load_keys,
)
from admission.images.layouts import MALFORMED, Content, Signature
from admission.images.queries import ANY_STATEMENT, Attestor
from admission.images.signatures import SIGNATURE_PREDICATE
from admission.images.transparency import logged_at, stamped_at
from admission.images.trust import Chain, TrustRoot
from admission.values import JsonObject, dig, dig_list, dig_map, with_value

OTHER_KEY = "it is signed, but not with this key"
NO_CERTIFICATE = "it is signed, but not with a certificate"

_CUSTOM_PREDICATE = "cosign.sigstore.dev/attestation/v1"


class Verifier:
    def __init__(self, attestor: Attestor, root: TrustRoot) -> None:
        """Raises ValueError for a key or certificate of the attestor's that cannot be read."""
        self._attestor = attestor
        self._root = root.for_attestor(attestor)
        self._certificate = load_certificates(attestor.certificate)[:1] if attestor.certificate else ()
        self._keys = load_keys(attestor.key) if attestor.key else [c.public_key() for c in self._certificate]

    def verify(self, signature: Signature, digest: str, predicate: str) -> JsonObject | None:
        """The signed content, or None if it is not about `predicate`. Raises SignatureRejected."""
        try:
            content = {} if signature.content is Content.DIGEST else orjson.loads(signature.payload)
            if not _serves(predicate, signature, content):
                return None
            if signature.flaw:
                raise SignatureRejected(signature.flaw)
            if self._keys:
                self._check_by_key(signature)
            else:
                self._check_by_certificate(signature)
            annotations = _annotations_for(digest, signature, content)
            if predicate in ("", ANY_STATEMENT, SIGNATURE_PREDICATE):
                self._check_annotations(annotations)
            return _with_data_parsed(content)
        except MALFORMED:
            raise SignatureRejected("the signature is malformed") from None

    def _check_by_key(self, signature: Signature) -> None:
        key = next((key for key in self._keys if self._made_by(key, signature)), None)
        if key is None:
            raise SignatureRejected(OTHER_KEY)
        moments = self._moments(signature, key)
        if not moments and not self._attestor.ignore_log:
            moments = [datetime.now(UTC)]  # or leaving out the log's time would revive a certificate
        for named in self._certificate:
            # The policy names this very certificate, so its expiry does not undo what it signed before.
            if self._attestor.roots:
                self._check_issuer(self._certificate, named.not_valid_before_utc)
            if any(moment > named.not_valid_after_utc for moment in moments):
                raise SignatureRejected(
                    "the policy's certificate has expired, and nothing proves the signature older"
                )

    def _check_by_certificate(self, signature: Signature) -> None:
        if not signature.certificates:
            raise SignatureRejected(NO_CERTIFICATE)
        attestor, leaf = self._attestor, signature.certificates[0]
        if not self._made_by(leaf.public_key(), signature):
            raise SignatureRejected("the signature does not fit its own certificate")
        moments = self._moments(signature, leaf)
        if not moments and not attestor.ignore_log:
            raise SignatureRejected(
                "the signature has no time from its log, and no timestamp from a trusted authority"
            )
        for moment in moments or [datetime.now(UTC)]:
            self._check_issuer(signature.certificates, moment)
        if attestor.identities:
            check_identity(leaf, attestor.identities)
        # The library knows no other layout or hash, and cannot do without either log.
        is_usual = not attestor.ignore_log and not attestor.ignore_sct and attestor.algorithm == "sha256"
        if signature.bundle_type and is_usual:
            from admission.images.sigstore_library import check_bundle

            check_bundle(signature, self._root)

    def _made_by(self, key: PublicKey, signature: Signature) -> bool:
        if signature.content is Content.DIGEST:
            return is_digest_signed(key, signature.value, signature.payload)
        return is_signed(key, signature.value, signature.message, self._attestor.algorithm)

    def _check_issuer(self, chain: Chain, moment: datetime) -> None:
        issuer = issuer_of(chain, self._root.authorities, moment)
        if not self._attestor.ignore_sct:
            check_published(chain[0], issuer, self._root.certificate_logs)

    def _moments(self, signature: Signature, signer: PublicKey | x509.Certificate) -> list[datetime]:
        """When time authorities and the log saw it. Raises SignatureRejected if a demanded one did not."""
        stamps = list(stamped_at(signature, self._root.clocks))
        logged = [] if self._attestor.ignore_log else logged_at(signature, signer, self._root.logs, stamps)
        if self._attestor.timestamp_chain and not stamps:
            raise SignatureRejected("the signature has no timestamp from the policy's timestamp authority")
        return stamps + logged

    def _check_annotations(self, annotations: JsonObject) -> None:
        for name, wanted in self._attestor.annotations:
            if annotations.get(name) != wanted:
                raise SignatureRejected(f"the signature lacks the annotation {name}={wanted}")


def _serves(predicate: str, signature: Signature, content: JsonObject) -> bool:
    if predicate == ANY_STATEMENT:
        return True
    if signature.content is Content.DIGEST:
        return False  # whoever signs files would sign images too, which `cosign verify` does not accept
    claimed = content["predicateType"] if signature.content is Content.STATEMENT else SIGNATURE_PREDICATE
    return bool(claimed == (predicate or SIGNATURE_PREDICATE))


def _annotations_for(digest: str, signature: Signature, content: JsonObject) -> JsonObject:
    """Raises SignatureRejected unless the signature is about that digest."""
    algorithm, _, value = digest.partition(":")
    match signature.content:
        case Content.STATEMENT:
            for subject in dig_list(content, "subject"):
                if dig(subject, "digest", algorithm) == value:
                    return dig_map(subject, "annotations")
        case Content.CLAIM if dig(content, "critical", "image", "docker-manifest-digest") == digest:
            return dig_map(content, "optional")
        case Content.DIGEST if signature.payload.hex() == value:
            return {}
    raise SignatureRejected("the signature is for another image")


def _with_data_parsed(statement: JsonObject) -> JsonObject:
    """cosign's `custom` predicate holds a file as text. Policies read it as JSON, if it is that."""
    if str(statement.get("predicateType")).endswith(_CUSTOM_PREDICATE):
        with suppress(orjson.JSONDecodeError):
            data = orjson.loads(dig(statement, "predicate", "Data"))
            statement = with_value(statement, ("predicate", "Data"), data)
    if too_deep(statement):
        raise ValueError("the statement nests too deeply")
    return statement
