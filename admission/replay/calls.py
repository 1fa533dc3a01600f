"""Recorded webhook calls, and the API requests that they belong to."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

from admission.patch import apply_patch
from admission.review import Phase, Review
from admission.spool.record import id_time
from admission.values import JsonObject


class Call:
    """A decision with its record, as `spool.record.assemble` gives it."""

    def __init__(
        self, decision_id: str, phase: Phase, release: int | None, allowed: bool, record: JsonObject
    ) -> None:
        self.id = decision_id
        self.time = id_time(decision_id)
        self.release = release
        """None for an existing object, which nothing has decided on."""
        self.allowed = allowed
        self.record = record
        self.review = Review(record["request"], phase)

    @cached_property
    def output(self) -> JsonObject | None:
        """The object as it left the call, as far as the record tells."""
        obj, patch = self.review.object, self.record["patch"]
        if obj is None or not patch or self.record["patch_redacted"] or self.is_blank:
            return obj
        return apply_patch(obj, patch)

    @cached_property
    def eventful(self) -> list[JsonObject]:
        """The results of the rules that failed, erred or patched."""
        return [r for r in self.record["results"] if r["status"] in ("fail", "error") or "patch" in r]

    @property
    def is_blank(self) -> bool:
        """Whether only the names of its objects were kept."""
        return self.masked and any(len(path) == 1 for path in self.record["redacted"])

    @cached_property
    def masked(self) -> bool:
        """Whether anything in its objects was redacted."""
        return any(path[0] != "userInfo" for path in self.record["redacted"])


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
