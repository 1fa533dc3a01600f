"""Proof that a signature is in a transparency log, and of when it was made. No service is called."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import orjson
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from admission.images.keys import PublicKey, Refused, is_signed, key_bytes, load_certificates, load_keys
from admission.images.signatures import MALFORMED, Signature
from admission.images.trust import Chain, Trusted
from admission.values import Json, dig

MAX_PROOFS = 32

Logs = Sequence[Trusted[PublicKey]]


def logged_at(signature: Signature, signer: PublicKey | x509.Certificate, logs: Logs) -> datetime | None:
    """Raises Refused unless a trusted log has the signature. Rekor's second version tells no time."""
    if not signature.log_entries:
        raise Refused("the signature has no proof of being in a transparency log")
    for entry in signature.log_entries[:MAX_PROOFS]:
        with suppress(*MALFORMED):
            body = base64.b64decode(entry["canonicalizedBody"])
            if not _is_about(orjson.loads(body), signature, signer):
                continue
            if moment := _promised_at(entry, logs):
                return moment
            if _is_included(entry["inclusionProof"], body, logs):
                return None
    raise Refused("the signature's entry in a transparency log does not verify against the trust root")


def stamped_at(signature: Signature, clocks: Sequence[Trusted[Chain]]) -> Iterator[datetime]:
    """The times that trusted authorities have put to the signature, under RFC 3161."""
    for stamp in signature.timestamps[:MAX_PROOFS]:
        import rfc3161_client as rfc3161

        for clock in clocks:
            with suppress(rfc3161.VerificationError, *MALFORMED):
                response = rfc3161.decode_timestamp_response(stamp)
                *others, root = clock.value
                own = others.pop(0) if others and not _is_authority(others[0]) else None
                builder = rfc3161.VerifierBuilder(tsa_certificate=own, intermediates=others, roots=[root])
                builder.build().verify_message(response, signature.stamped)
                if clock.holds_at(response.tst_info.gen_time):
                    yield response.tst_info.gen_time


def _is_authority(certificate: x509.Certificate) -> bool:
    return any(
        isinstance(one.value, x509.BasicConstraints) and one.value.ca for one in certificate.extensions
    )


def _is_about(body: Json, signature: Signature, signer: PublicKey | x509.Certificate) -> bool:
    """Whether an entry names this content and this signer. The log checked the signature between them."""
    spec, content = body["spec"], signature.payload
    match body["kind"], body["apiVersion"]:
        case "hashedrekord", "0.0.1":
            digest, content = bytes.fromhex(spec["data"]["hash"]["value"]), signature.message
            signers = [_from_pem(spec["signature"]["publicKey"]["content"])]
        case "dsse", "0.0.1":
            digest = bytes.fromhex(spec["payloadHash"]["value"])
            signers = [_from_pem(one["verifier"]) for one in spec["signatures"]]
        case "intoto", _:
            digest = bytes.fromhex(spec["content"]["payloadHash"]["value"])
            holders = dig(spec, "content", "envelope", "signatures") or [spec]
            signers = [_from_pem(one["publicKey"]) for one in holders]
        case "hashedrekord", "0.0.2":
            spec = spec["hashedRekordV002"]
            digest, content = base64.b64decode(spec["data"]["digest"]), signature.message
            signers = [_from_verifier(spec["signature"]["verifier"])]
        case "dsse", "0.0.2":
            digest = base64.b64decode(spec["dsseV002"]["payloadHash"]["digest"])
            signers = [_from_verifier(one["verifier"]) for one in spec["dsseV002"]["signatures"]]
        case _:
            return False
    if isinstance(signer, x509.Certificate):
        names = {signer.public_bytes(Encoding.DER)}
    else:
        # Whoever signs with a key may have logged a certificate for it.
        own = (one for one in signature.certificates[:1] if one.public_key() == signer)
        names = {key_bytes(signer), *(one.public_bytes(Encoding.DER) for one in own)}
    algorithm = {32: "sha256", 48: "sha384", 64: "sha512"}[len(digest)]
    return hashlib.new(algorithm, content).digest() == digest and not names.isdisjoint(signers)


def _from_pem(encoded: str) -> bytes:
    pem = base64.b64decode(encoded).decode()
    if "CERTIFICATE-----" in pem:
        return load_certificates(pem)[0].public_bytes(Encoding.DER)
    return key_bytes(load_keys(pem)[0])


def _from_verifier(verifier: Json) -> bytes:
    return base64.b64decode((verifier.get("x509Certificate") or verifier["publicKey"])["rawBytes"])


def _promised_at(entry: Json, logs: Logs) -> datetime | None:
    if not (promise := dig(entry, "inclusionPromise", "signedEntryTimestamp")):
        return None
    seconds = int(entry["integratedTime"])
    promised = {  # in the order of canonical JSON
        "body": entry["canonicalizedBody"],
        "integratedTime": seconds,
        "logID": base64.b64decode(entry["logId"]["keyId"]).hex(),
        "logIndex": int(entry.get("logIndex", 0)),
    }
    moment, value, message = (
        datetime.fromtimestamp(seconds, UTC),
        base64.b64decode(promise),
        orjson.dumps(promised),
    )
    return (
        moment if any(log.holds_at(moment) and is_signed(log.value, value, message) for log in logs) else None
    )


def _is_included(proof: Json, body: bytes, logs: Logs) -> bool:
    """The path of RFC 9162, section 2.1.3.2, must end at the root in a checkpoint that a log signed."""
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
    # Each line ends in four bytes that hint at a key, and the signature.
    values = [base64.b64decode(line.split()[-1])[4:] for line in signatures.splitlines()[:MAX_PROOFS] if line]
    return any(is_signed(log.value, value, f"{note}\n".encode()) for log in logs for value in values)
