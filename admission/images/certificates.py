"""A signer's certificate: who issued it, whether it was published, and whom it is for."""

import struct
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.x509 import verification
from cryptography.x509.certificate_transparency import SignedCertificateTimestamp
from cryptography.x509.oid import ExtendedKeyUsageOID

from admission.base.regex import compile_regex
from admission.images.keys import SignatureRejected, is_signed, key_id
from admission.images.queries import Identity
from admission.images.trust import Chain, Logs, Trusted

_FULCIO = "1.3.6.1.4.1.57264.1."
_EXTENSIONS = {
    "Issuer": 1,
    "githubWorkflowTrigger": 2,
    "githubWorkflowSha": 3,
    "githubWorkflowName": 4,
    "githubWorkflowRepository": 5,
    "githubWorkflowRef": 6,
}
_SIGNS_CODE = {ExtendedKeyUsageOID.CODE_SIGNING, ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE}
_EPOCH = datetime(1970, 1, 1)
_CA = verification.ExtensionPolicy.permit_all().require_present(
    x509.BasicConstraints, verification.Criticality.AGNOSTIC, None
)


def issuer_of(chain: Chain, authorities: Sequence[Trusted[Chain]], moment: datetime) -> x509.Certificate:
    """Raises SignatureRejected unless the chain's first could sign code then, under an authority."""
    leaf, *intermediates = chain
    if not leaf.not_valid_before_utc <= moment <= leaf.not_valid_after_utc:
        raise SignatureRejected(f"the certificate was not valid at {moment:%Y-%m-%d %H:%M:%S} UTC")
    usages = [one.value for one in leaf.extensions if isinstance(one.value, x509.ExtendedKeyUsage)]
    if usages and _SIGNS_CODE.isdisjoint(usages[0]):
        raise SignatureRejected("the certificate is not for signing code")
    anchors = [one for authority in authorities if authority.holds_at(moment) for one in authority.value]
    try:
        verifier = (
            verification.PolicyBuilder()
            .store(verification.Store(anchors))
            .time(moment)
            .extension_policies(ca_policy=_CA, ee_policy=verification.ExtensionPolicy.permit_all())
            .build_client_verifier()
        )
        return verifier.verify(leaf, intermediates).chain[:2][-1]
    except (verification.VerificationError, x509.UnsupportedGeneralNameType, ValueError):
        raise SignatureRejected("the certificate is not from a trusted authority") from None


def is_authority(certificate: x509.Certificate) -> bool:
    return any(
        isinstance(one.value, x509.BasicConstraints) and one.value.ca for one in certificate.extensions
    )


def published_stamps(leaf: x509.Certificate) -> list[SignedCertificateTimestamp]:
    kind = x509.PrecertificateSignedCertificateTimestamps
    return [stamp for one in leaf.extensions if isinstance(one.value, kind) for stamp in one.value]


def check_published(leaf: x509.Certificate, issuer: x509.Certificate, logs: Logs) -> None:
    """Raises SignatureRejected unless a trusted log has signed an embedded timestamp, under RFC 6962."""
    for stamp in published_stamps(leaf):
        unsigned, extensions = leaf.tbs_precertificate_bytes, stamp.extension_bytes
        milliseconds = (stamp.timestamp - _EPOCH) // timedelta(milliseconds=1)
        message = b"".join(
            (
                struct.pack(">BBQH", 0, 0, milliseconds, 1),  # version 1, of a precertificate
                key_id(issuer.public_key()),
                len(unsigned).to_bytes(3) + unsigned,
                len(extensions).to_bytes(2) + extensions,
            )
        )
        moment = stamp.timestamp.replace(tzinfo=UTC)
        if any(log.holds_at(moment) and is_signed(log.value, stamp.signature, message) for log in logs):
            return
    raise SignatureRejected("the certificate has no timestamp (SCT) from a trusted certificate log")


def check_identity(leaf: x509.Certificate, identities: Sequence[Identity]) -> None:
    """Raises SignatureRejected."""
    values = {
        one.oid.dotted_string: _text(one.value.value)
        for one in leaf.extensions
        if isinstance(one.value, x509.UnrecognizedExtension)
    }
    issuer = values.get(f"{_FULCIO}8") or values.get(f"{_FULCIO}1", "")
    values |= {name: values[oid] for name, n in _EXTENSIONS.items() if (oid := f"{_FULCIO}{n}") in values}
    subjects = [
        _text(name.value) if isinstance(name, x509.OtherName) else str(name.value)
        for one in leaf.extensions
        if isinstance(one.value, x509.SubjectAlternativeName)
        for name in one.value
    ] or [""]
    named = [
        identity
        for identity in identities
        if _fits(identity.issuer, issuer) and any(_fits(identity.subject, one) for one in subjects)
    ]
    if not named:
        raise SignatureRejected(f"the signer is {subjects[0][:300]!r} of the issuer {issuer[:300]!r}")
    if not any(all(k in values and _fits(v, values[k]) for k, v in one.extensions) for one in named):
        raise SignatureRejected("the certificate's extensions are not those that the policy asks for")


def _fits(pattern: str, text: str) -> bool:
    return compile_regex(pattern).search(text) is not None


def _text(value: bytes) -> str:
    """Fulcio's first six extensions are bare text, and the later ones are DER's UTF8String."""
    if value[:1] == b"\x0c" and len(value) > 1:
        value = value[2 + (value[1] & 0x7F if value[1] & 0x80 else 0) :]
    return value.decode(errors="replace")
