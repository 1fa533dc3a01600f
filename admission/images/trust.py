"""Sigstore's trust root: the logs and authorities that vouch for signatures, each for a period."""

import base64
import importlib.util
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Generic, TypeVar

import orjson
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_der_public_key

from admission.images.keys import PublicKey, load_certificates, load_keys
from admission.images.queries import Attestor
from admission.values import Json, dig, dig_list

T = TypeVar("T")
Chain = tuple[x509.Certificate, ...]

_FIRST, _LAST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Trusted(Generic[T]):
    value: T
    start: datetime = _FIRST
    end: datetime = _LAST

    def holds_at(self, moment: datetime) -> bool:
        return self.start <= moment <= self.end


@dataclass(frozen=True, slots=True)
class TrustRoot:
    logs: tuple[Trusted[PublicKey], ...]
    certificate_logs: tuple[Trusted[PublicKey], ...]
    authorities: tuple[Trusted[Chain], ...]
    clocks: tuple[Trusted[Chain], ...]
    """Timestamp authorities."""

    def for_attestor(self, attestor: Attestor) -> "TrustRoot":
        """What a policy gives takes the place of the same part of the root. Raises ValueError."""
        root = self
        if attestor.log_keys:
            root = replace(root, logs=tuple(map(Trusted, load_keys(attestor.log_keys))))
        if attestor.sct_keys:
            root = replace(root, certificate_logs=tuple(map(Trusted, load_keys(attestor.sct_keys))))
        if attestor.roots:
            root = replace(root, authorities=(Trusted(load_certificates(attestor.roots)),))
        if attestor.timestamp_chain:
            root = replace(root, clocks=(Trusted(load_certificates(attestor.timestamp_chain)),))
        return root


def public_root_file() -> Path:
    """The root of Sigstore's public services, as the sigstore package ships it. Nothing is fetched."""
    package = importlib.util.find_spec("sigstore")
    assert package
    store = Path(str(package.origin)).with_name("_store")
    return store / "https%3A%2F%2Ftuf-repo-cdn.sigstore.dev" / "trusted_root.json"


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
    start, end = dig(entry, "validFor", "start"), dig(entry, "validFor", "end")
    return (
        datetime.fromisoformat(start).astimezone(UTC) if start else _FIRST,
        datetime.fromisoformat(end).astimezone(UTC) if end else _LAST,
    )
