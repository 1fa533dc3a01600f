"""Whether one signature, in either form, is an attestor's word about one digest."""

from contextlib import suppress
from datetime import UTC, datetime

import orjson

from admission.images.certificates import check_identity, check_published, issuer_of
from admission.images.keys import PublicKey, Refused, is_signed, load_certificates, load_keys
from admission.images.queries import ANY_STATEMENT, Attestor
from admission.images.signatures import MALFORMED, SIGNATURE_PREDICATE, Signature
from admission.images.transparency import logged_at, stamped_at
from admission.images.trust import Chain, TrustRoot
from admission.limits import too_deep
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
        """The signed content, or None if it is about something other than `predicate`. Raises Refused."""
        try:
            content = orjson.loads(signature.payload)
            claimed = content["predicateType"] if signature.is_statement else SIGNATURE_PREDICATE
            if predicate != ANY_STATEMENT and claimed != (predicate or SIGNATURE_PREDICATE):
                return None
            if self._keys:
                self._check_by_key(signature)
            else:
                self._check_by_certificate(signature)
            self._check_claim(content, signature.is_statement, digest)
            return _with_data_parsed(content)
        except MALFORMED:
            raise Refused("the signature is malformed") from None

    def _check_by_key(self, signature: Signature) -> None:
        key = next((key for key in self._keys if self._made_by(key, signature)), None)
        if key is None:
            raise Refused(OTHER_KEY)
        if self._certificate and self._attestor.roots:
            # The policy names this very certificate, so its expiry does not undo what it signed.
            self._check_issuer(self._certificate, self._certificate[0].not_valid_before_utc)
        if not self._attestor.ignore_log:
            logged_at(signature, key, self._root.logs)
        self._stamps(signature)

    def _check_by_certificate(self, signature: Signature) -> None:
        if not signature.certificates:
            raise Refused(NO_CERTIFICATE)
        leaf = signature.certificates[0]
        if not self._made_by(leaf.public_key(), signature):
            raise Refused("the signature does not fit its own certificate")
        moments = self._stamps(signature)
        if not self._attestor.ignore_log and (logged := logged_at(signature, leaf, self._root.logs)):
            moments.append(logged)
        for moment in moments or [datetime.now(UTC)]:
            self._check_issuer(signature.certificates, moment)
        if self._attestor.identities:
            check_identity(leaf, self._attestor.identities)

    def _made_by(self, key: PublicKey, signature: Signature) -> bool:
        message = signature.message
        return any(is_signed(key, value, message, self._attestor.algorithm) for value in signature.values)

    def _check_issuer(self, chain: Chain, moment: datetime) -> None:
        issuer = issuer_of(chain, self._root.authorities, moment)
        if not self._attestor.ignore_sct:
            check_published(chain[0], issuer, self._root.certificate_logs)

    def _stamps(self, signature: Signature) -> list[datetime]:
        moments = list(stamped_at(signature, self._root.clocks))
        if self._attestor.timestamp_chain and not moments:
            raise Refused("the signature has no timestamp from the policy's timestamp authority")
        return moments

    def _check_claim(self, content: JsonObject, is_statement: bool, digest: str) -> None:
        if is_statement:
            algorithm, _, value = digest.partition(":")
            subjects = [one for one in dig_list(content, "subject") if dig(one, "digest", algorithm) == value]
            annotations = [dig_map(subject, "annotations") for subject in subjects]
        else:
            is_this = dig(content, "critical", "image", "docker-manifest-digest") == digest
            annotations = [dig_map(content, "optional")] if is_this else []
        if not annotations:
            raise Refused("the signature is for another image")
        if content.get("predicateType", SIGNATURE_PREDICATE) == SIGNATURE_PREDICATE:
            for name, wanted in self._attestor.annotations:
                if annotations[0].get(name) != wanted:
                    raise Refused(f"the signature lacks the annotation {name}={wanted}")


def _with_data_parsed(statement: JsonObject) -> JsonObject:
    """cosign's `custom` predicate holds a file as text. Policies read it as JSON, if it is that."""
    if str(statement.get("predicateType")).endswith(_CUSTOM_PREDICATE):
        with suppress(orjson.JSONDecodeError):
            data = orjson.loads(dig(statement, "predicate", "Data"))
            statement = with_value(statement, ("predicate", "Data"), data)
    if too_deep(statement):
        raise ValueError("the statement nests too deeply")
    return statement
