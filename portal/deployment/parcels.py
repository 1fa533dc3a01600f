"""What one replica sends another: notes and segments, encrypted with a key that only replicas have."""

import hmac
import os
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import BaseModel

from portal.clusters.agents.messages import ReplicaNote

_NONCE_BYTES = 12


class Segment(NamedTuple):
    name: str
    written_ns: int
    content: bytes


class Parcel(NamedTuple):
    sender: str
    notes: tuple[ReplicaNote, ...] = ()
    segments: tuple[Segment, ...] = ()


class _Contents(BaseModel):
    sender: str
    notes: tuple[ReplicaNote, ...]
    segments: list[tuple[str, int, int]]


class Key:
    """Derived from the private key of the webhook's certificate."""

    def __init__(self, secret: bytes) -> None:
        self._cipher = AESGCM(hmac.digest(secret, b"gatehouse hand-over: content", "sha256"))
        self._signing = hmac.digest(secret, b"gatehouse hand-over: signatures", "sha256")

    def stamp(self, length: int) -> str:
        """A header, so that no stranger's body is even read."""
        return hmac.digest(self._signing, b"length %d" % length, "sha256").hex()

    def receipt(self, packed: bytes) -> bytes:
        """The reply, so that no stranger can pretend to have taken a parcel."""
        return hmac.digest(self._signing, b"taken " + packed[:_NONCE_BYTES], "sha256")

    def pack(self, parcel: Parcel) -> bytes:
        listed = [(one.name, one.written_ns, len(one.content)) for one in parcel.segments]
        head = _Contents(sender=parcel.sender, notes=parcel.notes, segments=listed).model_dump_json()
        plain = b"".join((head.encode(), b"\n", *(one.content for one in parcel.segments)))
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, plain, None)

    def unpack(self, packed: bytes) -> Parcel:
        """Raises ValueError."""
        try:
            plain = self._cipher.decrypt(packed[:_NONCE_BYTES], packed[_NONCE_BYTES:], None)
        except InvalidTag:
            raise ValueError("it is not from a replica") from None
        start = plain.index(b"\n") + 1
        head, found = _Contents.model_validate_json(plain[:start]), []
        for name, written_ns, size in head.segments:
            found.append(Segment(name, written_ns, plain[start : start + size]))
            start += size
        return Parcel(head.sender, head.notes, tuple(found))
