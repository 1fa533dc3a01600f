"""Recorded webhook calls, and the API requests that they belong to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import cast

import orjson

from admission.kube.patch import apply_patch
from admission.kube.review import Origin, Phase, Review
from admission.spool.record import Record, id_time
from admission.values import Json, JsonObject, dig


def short_record(detail: bytes, bodies: Sequence[Json]) -> Record:
    """As `spool.lines.assemble`, but of the results only those with a note, and without their times.

    The bodies are parsed and are left unchanged, so the calls of a request can share them.
    """
    record: JsonObject = orjson.loads(detail)
    for (*parents, key), body in zip(record["cuts"], bodies, strict=True):
        dig(record, *parents)[key] = body
    outline = record["results"]
    record["results"] = [outline[index] | note for index, note in record["notes"]]
    return cast(Record, record)


class Call:
    """A decision with its record, whole or short."""

    def __init__(
        self, decision_id: str, phase: Phase, release: int | None, allowed: bool, record: Record
    ) -> None:
        self.id = decision_id
        self.time = id_time(decision_id)
        self.release = release
        """None for an existing object, which nothing has decided on."""
        self.allowed = allowed
        self.record = record
        origin = Origin.SCAN if release is None else Origin.APISERVER
        self.review = Review(record["request"] or {}, phase, origin=origin)
        self.eventful = [r for r in record["results"] if "patch" in r or r["status"] in ("fail", "error")]
        """The results of the rules that failed, erred or patched."""
        self.is_blank = any(len(path) == 1 for path in record["redacted"])
        """Whether only the names of its objects were kept."""

    @cached_property
    def output(self) -> JsonObject | None:
        """The object as it left the call, as far as the record tells."""
        obj, patch = self.review.object, self.record["patch"]
        if obj is None or not patch or self.record["patch_redacted"] or self.is_blank:
            return obj
        return apply_patch(obj, patch)


@dataclass(eq=False, slots=True)
class Request:
    """One API request. It has at least one call."""

    mutating: list[Call] = field(default_factory=list)
    """The first round and, if another webhook changed the object after it, the second."""
    validating: Call | None = None
    ambiguous: bool = False
    """Whether another mutating call, with another object, fits the validating one as well."""

    @property
    def calls(self) -> list[Call]:
        return [*self.mutating, self.validating] if self.validating else self.mutating

    @property
    def moment(self) -> datetime:
        return datetime.fromtimestamp(self.calls[0].time / 1000, UTC)
