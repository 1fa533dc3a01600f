"""A decision as one line of the spool.

A line is a checksum and then, between tabs, a tag with the format's version and pieces of JSON. JSON holds
neither a raw tab nor a raw newline, so a damaged line never takes its neighbours with it.

The pieces of a decision are its summary, its detail, and the bodies that were cut out of the detail: large
values that tend to repeat, and are stored once. Only the summary is parsed on the way to the database.
The first body, the outline of the trace, would be half of a usual line, so it is compressed, once.
"""

import base64
import json
import zlib
from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import lru_cache, reduce
from operator import getitem
from typing import NamedTuple

import orjson

from admission.cluster.hook_token import without_tokens
from admission.engine.decision import Decision, Result
from admission.engine.reply import MAX_LINES, one_line
from admission.engine.step import Step
from admission.kube.patch import Patch
from admission.kube.review import Phase
from admission.rule import PASS, Mode, Rule, Status
from admission.spool.masking import MASK
from admission.spool.redaction import Redacted
from admission.values import Json, JsonObject, Path, dig

DECISION = b"decision/2"
PLAIN_DECISION = b"decision/1"
"""Its outline, if it has one, is not compressed."""
GAP = b"gap/1"
MIN_BODY_BYTES = 512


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


def decision_line(decision: Decision, redacted: Redacted) -> bytes:
    results = decision.results
    notes = {
        index: _note(result, index in redacted.exposed, redacted.patches.get(index))
        for index, result in enumerate(results)
        if result.outcome is not PASS or result.lifted_by
    }
    bodies = [_outline(tuple([(r.step, r.rule, r.mode, r.outcome.status) for r in results]))]
    cuts: list[Path] = [("results",)]
    request = redacted.request.copy()
    for field in ("object", "oldObject"):
        if obj := request.get(field):
            request[field] = _cut(obj, ("request", field), cuts, bodies)
    detail = {
        "masking": 2,
        "request": request,
        "redacted": redacted.paths,
        "patch": redacted.patch or decision.patch,
        "patch_redacted": bool(redacted.patch),
        "facts": _cut(redacted.facts, ("facts",), cuts, bodies),
        "times": [result.nanoseconds // 1000 for result in results],
        "notes": list(notes.items()),
        "cuts": cuts,
    }
    if effects := decision.effects:
        detail["effects"] = effects
    if redacted.for_worker:
        detail["for_worker"] = redacted.for_worker
    return _line(DECISION, json_bytes(tuple(_summary(decision, notes))), json_bytes(detail), *bodies)


def refusal_line(decision_id: str, uid: str, phase: Phase, release: int, message: str) -> bytes:
    """For a call that was refused before it was parsed."""
    summary = Summary(decision_id, uid, phase, release, allowed=False, message=message)
    detail: JsonObject = {"request": None, "redacted": [], "patch": [], "patch_redacted": False, "facts": {}}
    no_results: JsonObject = {"results": [], "times": [], "notes": [], "cuts": []}
    return _line(PLAIN_DECISION, json_bytes(tuple(summary)), json_bytes(detail | no_results))


def is_uneventful(decision: Decision) -> bool:
    return not any(any(_what_happened(result)) for result in decision.results)


def gap_line(gap: Gap) -> bytes:
    return _line(GAP, json_bytes(tuple(gap)))


def pieces_of(line: bytes) -> list[bytes] | None:
    """The tag and the pieces as JSON, or None for a line that is damaged or of an unknown version."""
    checksum, _, rest = line.partition(b"\t")
    if checksum != b"%08x" % _checksum(rest):
        return None
    pieces = rest.split(b"\t")
    if pieces[0] == DECISION:
        pieces[3] = _expanded(pieces[3])
    return pieces if pieces[0] in (DECISION, PLAIN_DECISION, GAP) else None


def is_earlier(detail: bytes) -> bool:
    """Whether it was made when only Secrets were masked."""
    return not detail.startswith(b'{"masking":')


def assemble(detail: bytes, bodies: Sequence[bytes], *, for_worker: bool = False) -> JsonObject:
    """The record: `request`, `redacted`, `results`, `patch`, `patch_redacted`, `facts` and any `effects`.

    With `for_worker`, the request has the masked values that its effects need. Never show that one.
    """
    record: JsonObject = orjson.loads(detail)
    record.pop("masking", None)
    for (*parents, key), body in zip(record.pop("cuts"), bodies, strict=True):
        dig(record, *parents)[key] = orjson.loads(body)
    for result, microseconds in zip(record["results"], record.pop("times"), strict=True):
        result["microseconds"] = microseconds
    for index, note in record.pop("notes"):
        record["results"][index] |= note
    needed = record.pop("for_worker", ())
    if for_worker and needed:
        for (*parents, key), value in needed:
            reduce(getitem, parents, record["request"])[key] = value
        restored = {tuple(path) for path, _ in needed}
        record["redacted"] = [path for path in record["redacted"] if tuple(path) not in restored]
    return record


def _line(*pieces: bytes) -> bytes:
    rest = without_tokens(b"\t".join(pieces))
    # The first newline parts this record from one that was left half written.
    return b"\n%08x\t%b\n" % (_checksum(rest), rest)


def _checksum(data: bytes) -> int:
    """In blocks: given over 5 KiB, zlib hands the interpreter to another thread, which costs more."""
    checksum = 0
    for start in range(0, len(data), 5120):
        checksum = zlib.crc32(data[start : start + 5120], checksum)
    return checksum


def json_bytes(value: Json) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        # A lone surrogate from an expression, or nesting between orjson's limit and ours.
        return json.dumps(value, ensure_ascii=False, default=_unwrapped).encode(errors="replace")


def _unwrapped(value: object) -> Json:
    return orjson.loads(orjson.dumps(value, default=str))


def _cut(mapping: JsonObject, path: Path, cuts: list[Path], bodies: list[bytes]) -> JsonObject:
    """Moves the large values to `bodies`. An object's `spec` often repeats where its `metadata` does not."""
    kept = mapping.copy()
    for key, value in mapping.items():
        if len(text := json_bytes(value)) >= MIN_BODY_BYTES:
            kept[key] = None
            cuts.append((*path, key))
            bodies.append(text)
    return kept


@lru_cache(maxsize=1024)
def _outline(rows: tuple[tuple[Step, Rule, Mode, Status], ...]) -> bytes:
    """The part of a trace that is the same for most requests."""
    results = [
        {
            "step": step.name,
            "policy": step.policy and step.policy.full,
            "chain": step.chain and step.chain.name,
            "rule": rule.name,
            "mode": mode,
            "status": status,
        }
        for step, rule, mode, status in rows
    ]
    return base64.b64encode(zlib.compress(json_bytes(results), 1))


@lru_cache(maxsize=1024)
def _expanded(outline: bytes) -> bytes:
    return zlib.decompress(base64.b64decode(outline))


def _note(result: Result, exposed: bool, masked_patch: Patch | None) -> JsonObject:
    outcome = result.outcome
    note: JsonObject
    if exposed:
        note = {
            "message": (outcome.violations and result.rule.message) or (outcome.message and MASK),
            "warnings": [MASK] * min(len(outcome.warnings), MAX_LINES),
            "patch": masked_patch,
            "redacted": True,
        }
    else:
        violations = outcome.violations[:MAX_LINES]
        note = {
            "message": one_line(outcome.message),
            "violations": [{"place": v.place, "cause": one_line(v.cause), "fix": v.fix} for v in violations],
            "note": outcome.violations and outcome.note,
            "warnings": [one_line(text) for text in outcome.warnings[:MAX_LINES]],
            "audit_annotations": dict(outcome.audit_annotations or {}),
            "patch": masked_patch or result.patch,
            "redacted": bool(masked_patch),
        }
    note["lifted_by"] = result.lifted_by
    return {key: value for key, value in note.items() if value}


def _summary(decision: Decision, notes: dict[int, JsonObject]) -> Summary:
    review, results = decision.review, decision.results
    route = review.route
    findings = []
    lead, rank = "", -1
    warned = audited = erred = False
    for index, note in notes.items():
        result = results[index]
        for what in _what_happened(result):
            policy = result.step.policy.full if result.step.policy else ""
            lifted_by = result.lifted_by if what == "lifted" else ""
            findings.append((result.step.name, policy, result.rule.name, result.mode, what, lifted_by))
        wrong = result.status in (Status.FAIL, Status.ERROR)
        erred |= result.status is Status.ERROR
        acts = wrong or (result.mode is not Mode.ENFORCE and bool(result.patch))
        if result.mode is Mode.AUDIT:
            audited |= acts
        else:
            warned |= bool(result.outcome.warnings) or (acts and not result.denies)
        if wrong and (weight := result.denies + (result.mode is not Mode.AUDIT)) > rank:
            lead, rank = f"[{result.title}] {note.get('message', '')}", weight
    generate_name = dig(review.subject, "metadata", "generateName")
    return Summary(
        decision.id,
        review.uid,
        review.phase,
        decision.release,
        not decision.denials,
        lead,
        route.operation,
        route.group,
        route.resource,
        route.subresource,
        route.kind,
        route.namespace,
        review.name,
        generate_name if type(generate_name) is str else "",
        review.username,
        review.dry_run,
        bool(decision.patch),
        warned,
        audited,
        erred,
        decision.nanoseconds // 1000,
        findings,  # type: ignore[arg-type]  # orjson takes only plain tuples
    )


def _what_happened(result: Result) -> Iterator[str]:
    if result.status in (Status.FAIL, Status.ERROR):
        yield result.status
    elif result.patch:
        yield "patch"
    elif result.outcome.warnings:
        yield "warning"
    if result.outcome.effects:
        yield "effect"
    if result.lifted_by:
        yield "lifted"
