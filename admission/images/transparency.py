"""Proof that a signature is in a transparency log, and of when it was made. No service is called."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import orjson
from cryptography import x509

from admission.images.certificates import is_authority
from admission.images.keys import PublicKey, SignatureRejected, is_signed
from admission.images.layouts import MALFORMED, Signature
from admission.images.log_entries import is_about
from admission.images.trust import Chain, Logs, Trusted
from admission.values import Json, dig

MAX_PROOFS = 32


def logged_at(
    signature: Signature, signer: PublicKey | x509.Certificate, logs: Logs, stamps: Sequence[datetime]
) -> list[datetime]:
    """When a trusted log took the signature, if it tells. Raises SignatureRejected if none has it.

    Rekor's second version tells no time, so there the log's key must have been in use at the `stamps`.
    """
    if not signature.log_entries:
        raise SignatureRejected("the signature has no proof of being in a transparency log")
    for entry in signature.log_entries[:MAX_PROOFS]:
        with suppress(*MALFORMED):
            body = base64.b64decode(entry["canonicalizedBody"])
            if not is_about(orjson.loads(body), signature, signer):
                continue
            is_promised = bool(dig(entry, "inclusionPromise"))
            moments = [datetime.fromtimestamp(int(entry["integratedTime"]), UTC)] if is_promised else []
            keys = [log.value for log in logs if all(map(log.holds_at, moments or stamps))]
            if any(_vouches(key, entry, body, signature.needs_inclusion_proof) for key in keys):
                return moments
    raise SignatureRejected(
        "the signature's entry in a transparency log does not verify against the trust root"
    )


def stamped_at(signature: Signature, clocks: Sequence[Trusted[Chain]]) -> Iterator[datetime]:
    """The times that trusted authorities have put to the signature, under RFC 3161."""
    for stamp in signature.timestamps[:MAX_PROOFS]:
        import rfc3161_client as rfc3161

        for clock in clocks:
            with suppress(rfc3161.VerificationError, *MALFORMED):
                response = rfc3161.decode_timestamp_response(stamp)
                *others, root = clock.value
                own = others.pop(0) if others and not is_authority(others[0]) else None
                builder = rfc3161.VerifierBuilder(tsa_certificate=own, intermediates=others, roots=[root])
                builder.build().verify_message(response, signature.stamped)
                if clock.holds_at(response.tst_info.gen_time):
                    yield response.tst_info.gen_time


def _vouches(log: PublicKey, entry: Json, body: bytes, needs_proof: bool) -> bool:
    """A promise and a proof that are both there must both be good, and by the one log."""
    is_promised = bool(dig(entry, "inclusionPromise"))
    if int(entry.get("logIndex", 0)) < 0 or (is_promised and not _has_promised(log, entry)):
        return False
    # Early bundles have a proof with no checkpoint, which proves nothing.
    if is_promised and not needs_proof and not dig(entry, "inclusionProof", "checkpoint"):
        return True
    return _has_included(log, entry, body)


def _has_promised(log: PublicKey, entry: Json) -> bool:
    promised = {  # in the order of canonical JSON
        "body": entry["canonicalizedBody"],
        "integratedTime": int(entry["integratedTime"]),
        "logID": base64.b64decode(entry["logId"]["keyId"]).hex(),
        "logIndex": int(entry.get("logIndex", 0)),
    }
    value = base64.b64decode(entry["inclusionPromise"]["signedEntryTimestamp"])
    return is_signed(log, value, orjson.dumps(promised))


def _has_included(log: PublicKey, entry: Json, body: bytes) -> bool:
    """The path of RFC 9162, section 2.1.3.2, must end at the root in a checkpoint that the log signed."""
    proof = entry["inclusionProof"]
    note, _, signatures = proof["checkpoint"]["envelope"].partition("\n\n")
    _, size, root = note.split("\n")[:3]
    index, last = int(proof.get("logIndex", 0)), int(size) - 1
    if not 0 <= index <= last:
        return False
    node = hashlib.sha256(b"\0" + body).digest()
    for sibling in map(base64.b64decode, proof.get("hashes", ())):
        while index == last and index and not index & 1:  # a node with no right sibling moves up as it is
            index, last = index >> 1, last >> 1
        if not last:
            return False
        node = hashlib.sha256(b"\1" + (sibling + node if index & 1 else node + sibling)).digest()
        index, last = index >> 1, last >> 1
    if last or node != base64.b64decode(root):
        return False
    # Each line ends in the first four bytes of a log's or a witness's id, and its signature.
    values = [base64.b64decode(line.split()[-1]) for line in signatures.splitlines()[:MAX_PROOFS] if line]
    hint = base64.b64decode(entry["logId"]["keyId"])[:4]
    return any(value[:4] == hint and is_signed(log, value[4:], f"{note}\n".encode()) for value in values)
