"""Sigstore's trust root: the logs and authorities that vouch for signatures, each for a period."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Generic, TypeVar

import orjson
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_der_public_key

from admission.images.keys import PublicKey, load_certificates, load_keys
from admission.images.queries import Attestor
from admission.values import Json, dig_list

T = TypeVar("T")
Chain = tuple[x509.Certificate, ...]

PUBLIC_ROOT_FILE = Path(__file__).with_name("public_trust_root.json")
"""The keys of Sigstore's public services, as its root-signing project publishes them. Nothing is fetched."""

_FIRST, _LAST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Trusted(Generic[T]):
    value: T
    start: datetime = _FIRST
    end: datetime = _LAST

    def holds_at(self, moment: datetime) -> bool:
        return self.start <= moment <= self.end


Logs = Sequence[Trusted[PublicKey]]


@dataclass(frozen=True, slots=True)
class TrustRoot:
    logs: tuple[Trusted[PublicKey], ...]
    certificate_logs: tuple[Trusted[PublicKey], ...]
    authorities: tuple[Trusted[Chain], ...]
    clocks: tuple[Trusted[Chain], ...]
    """Timestamp authorities."""

    def for_attestor(self, attestor: Attestor) -> "TrustRoot":
        """What a policy gives takes the place of the same part of the root. Raises ValueError."""
        root = parse_trust_root(attestor.trust_root.encode()) if attestor.trust_root else self
        if attestor.log_keys:
            root = replace(root, logs=tuple(map(Trusted, load_keys(attestor.log_keys))))
        if attestor.sct_keys:
            root = replace(root, certificate_logs=tuple(map(Trusted, load_keys(attestor.sct_keys))))
        if attestor.roots:
            root = replace(root, authorities=(Trusted(load_certificates(attestor.roots)),))
        if attestor.timestamp_chain:
            root = replace(root, clocks=(Trusted(load_certificates(attestor.timestamp_chain)),))
        return root


def parse_trust_root(text: bytes) -> TrustRoot:
    """Raises ValueError."""
    try:
        root = orjson.loads(text)
        if root["mediaType"].startswith("application/vnd.dev.sigstore.trustedroot"):
            return TrustRoot(
                tuple(map(_log, dig_list(root, "tlogs"))),
                tuple(map(_log, dig_list(root, "ctlogs"))),
                tuple(map(_authority, dig_list(root, "certificateAuthorities"))),
                tuple(map(_authority, dig_list(root, "timestampAuthorities"))),
            )
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise ValueError("this is no Sigstore trust root; make one with `cosign trusted-root create`")


def _log(entry: Json) -> Trusted[PublicKey]:
    key = entry["publicKey"]
    return Trusted(load_der_public_key(base64.b64decode(key["rawBytes"])), *_period(key))


def _authority(entry: Json) -> Trusted[Chain]:
    encoded = (base64.b64decode(one["rawBytes"]) for one in entry["certChain"]["certificates"])
    return Trusted(tuple(map(x509.load_der_x509_certificate, encoded)), *_period(entry))


def _period(entry: Json) -> tuple[datetime, datetime]:
    if (period := entry.get("validFor")) is None:
        return _FIRST, _LAST
    start, end = period["start"], period.get("end")  # a period with no start is damaged, not endless
    return (
        datetime.fromisoformat(start).astimezone(UTC),
        datetime.fromisoformat(end).astimezone(UTC) if end else _LAST,
    )
