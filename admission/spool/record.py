"""What the log keeps of a decision: a summary to find it by, and the record that docs/decisions.md describes.

`recording` makes both from a decision, and `lines` is their form in the spool.
"""

import json
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple, NotRequired, TypedDict

import orjson

from admission.kube.patch import Patch
from admission.values import Json, JsonObject


class RecordedResult(TypedDict):
    """One rule's part in a record. A field that would be empty is left out."""

    step: str
    policy: str | None
    chain: str | None
    rule: str
    mode: str
    status: str
    microseconds: NotRequired[int]
    message: NotRequired[str]
    violations: NotRequired[list[dict[str, str]]]
    violation_count: NotRequired[int]
    """Stands for several violations that are redacted."""
    note: NotRequired[str]
    warnings: NotRequired[list[str]]
    audit_annotations: NotRequired[dict[str, str]]
    patch: NotRequired[Patch]
    lifted_by: NotRequired[str]
    redacted: NotRequired[bool]
    after_reply: NotRequired[bool]


class Record(TypedDict):
    """Plain JSON, as pages, the API and exports hand it on."""

    request: JsonObject | None
    """None for a call that was refused before it was parsed."""
    redacted: Sequence[Sequence[str | int]]
    """The paths in the request at and below which nothing is known."""
    results: list[RecordedResult]
    patch: Patch
    patch_redacted: bool
    facts: JsonObject
    effects: NotRequired[list[JsonObject]]


class RuleHit(NamedTuple):
    """A rule that did more than pass or skip. `what` is fail, error, patch, warning, effect or lifted."""

    step: str
    policy: str
    rule: str
    mode: str
    what: str
    lifted_by: str
    """For `lifted`, the exceptions, as in the record."""


class Summary(NamedTuple):
    """What a decision is listed and searched by."""

    id: str
    uid: str
    phase: str
    release: int
    allowed: bool
    message: str = ""
    operation: str = ""
    group: str = ""
    resource: str = ""
    subresource: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    generate_name: str = ""
    user: str = ""
    dry_run: bool = False
    patched: bool = False
    warned: bool = False
    audited: bool = False
    erred: bool = False
    microseconds: int = 0
    findings: Sequence[RuleHit] = ()


class Loss(StrEnum):
    SPOOL_FULL = "spool_full"
    DISK_FULL = "disk_full"
    DAMAGED = "damaged"
    UNWRITABLE = "unwritable"


class Gap(NamedTuple):
    """Decisions that are not in the log. The times are milliseconds since 1970."""

    reason: str
    first: int
    last: int
    allowed: int
    denied: int


def id_time(name: str) -> int:
    """The milliseconds since 1970 with which a decision's id and a segment's name begin."""
    return int(name[:12], 16)


def json_bytes(value: Json) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        # A lone surrogate from an expression, or nesting between orjson's limit and ours.
        return json.dumps(value, ensure_ascii=False, default=_unwrapped).encode(errors="replace")


def _unwrapped(value: object) -> Json:
    return orjson.loads(orjson.dumps(value, default=str))
