"""Look through newly stored decisions: for findings, for Events, and for audit rules that were deferred.

Storing only notes a batch's ids. The note goes in the transaction that records what was found.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

from django.db import transaction
from django.db.models import Q

from admission.cluster.connection import Connection
from admission.errors import Invalid
from admission.manifests import manifest_review
from admission.release import Release
from admission.replay.calls import Call
from admission.replay.masks import decide_watching
from admission.review import Phase
from admission.rule import Mode, Status
from admission.spool.record import Summary
from admission.spool.redaction import Redactor
from admission.spool.settings import LogSettings
from admission.values import JsonObject
from portal.findings import events, ledger
from portal.findings.checks import Key, scanned_part
from portal.findings.lookups import RecordedFirst
from portal.findings.models import Backlog, Deferred, Finding
from portal.findings.sightings import (
    UNWATCHED,
    WRONG,
    Reference,
    Sighting,
    Verdict,
    recorded_verdicts,
    verdicts_of,
)
from portal.log.models import Decision
from portal.log.records import load_records
from portal.store.releases import compiled_release, live_release

PAGE = 200
_SETTLED = frozenset({*WRONG, Status.PASS})

Recorded = tuple[Decision, JsonObject]


def on_stored(summaries: Sequence[Summary], **_signal: Any) -> None:
    ids = sorted(summary.id for summary in summaries if summary.kind)
    pages = (ids[start : start + PAGE] for start in range(0, len(ids), PAGE))
    Backlog.objects.bulk_create(Backlog(decisions=" ".join(page)) for page in pages)


def call_of(decision: Decision, record: JsonObject) -> Call:
    return Call(decision.id.hex, Phase(decision.phase), decision.release, decision.allowed, record)


class Follower:
    """For one run of a job."""

    def __init__(self) -> None:
        live = live_release()
        self.release = cache(lambda number: live if number == live.number else _earlier(number))
        self._live_number = live.number
        self.redactor = Redactor(LogSettings.from_environment().redact)
        self._part = cache(lambda number: scanned_part(self.release(number)))
        self._defers = cache(lambda number: _may_defer(self.release(number)))
        self._has_cluster = Connection.from_environment().has_cluster

    def take_page(self) -> int | None:
        """The number of decisions in the oldest page of the backlog, or None if there is none."""
        if (page := Backlog.objects.order_by("id").first()) is None:
            return None
        ids = page.decisions.split()
        decisions = Decision.objects.filter(id__in=ids)
        if not any(map(self._defers, decisions.values_list("release", flat=True).distinct())):
            wanted = Q(allowed=True, phase=Phase.VALIDATE)
            decisions = decisions.filter(wanted | Q(allowed=False) if self._has_cluster else wanted)
        records = list(load_records(decisions))
        sightings = self.sightings(records)
        with transaction.atomic():
            if page.delete()[0]:
                waiting = (one.id for one, record in records if deferred_in(record))
                Deferred.objects.bulk_create((Deferred(id) for id in waiting), ignore_conflicts=True)
                ledger.record(sightings)
                events.announce(news for recorded in records for news in _denials(*recorded))
        return len(ids)

    def sightings(self, records: Sequence[Recorded]) -> list[Sighting]:
        found = []
        for decision, record in records:
            if _changes_an_object(decision):
                call = call_of(decision, record)
                sighting = Sighting(Reference.of(call.review), decision.time, decision.release)
                sighting.decision, sighting.deleted = decision.id, decision.operation == "DELETE"
                sighting.verdicts = _settled(recorded_verdicts(record))
                found.append((call, sighting))
        ids = {sighting.subject_id for _, sighting in found}
        flagged = set(
            Finding.objects.filter(subject__in=ids, closed_at=None).values_list("subject", flat=True)
        )
        flagged |= {
            one.subject_id for _, one in found if any(v.status in WRONG for v in one.verdicts.values())
        }
        for call, sighting in found:
            if call.review.operation == "UPDATE" and sighting.subject_id in flagged:
                self._look_again(call, sighting)
        return [sighting for _, sighting in found]

    def _look_again(self, call: Call, sighting: Sighting) -> None:
        """An update is often let through with an old violation, so the object is judged as a scan would."""
        if call.is_blank or not call.review.object:
            return
        release, request = self.release(sighting.release), call.review.request
        review = manifest_review(call.review.object, Phase.VALIDATE, resource=request["resource"])
        cluster = RecordedFirst(call)
        read, decision = decide_watching(self._part(sighting.release), review, cluster, call)
        again = verdicts_of(decision, self.redactor, release)
        sighting.whole = not (read or cluster.missed) and sighting.release == self._live_number
        for key, verdict in again.items():
            if key in sighting.verdicts and sighting.verdicts[key].status in WRONG:
                continue
            if cluster.missed and verdict.status == Status.ERROR:
                sighting.verdicts.pop(key, None)  # it takes a lookup, so the next scan decides
            elif not read:
                sighting.verdicts[key] = verdict


def deferred_in(record: JsonObject) -> list[int]:
    deferred = Status.DEFERRED
    return [index for index, result in enumerate(record["results"]) if result["status"] == deferred]


def _earlier(number: int) -> Release:
    """One that no longer compiles, as when a plugin was uninstalled, must not block the backlog."""
    try:
        return compiled_release(number)
    except Invalid:
        return Release(number)


def _may_defer(release: Release) -> bool:
    return any(
        rule.needs_io and (rule.pick_mode or Mode.AUDIT in step.modes(rule)) for step, rule in release.rules
    )


def _is_watched(decision: Decision) -> bool:
    return not decision.dry_run and (decision.group, decision.resource) not in UNWATCHED


def _changes_an_object(decision: Decision) -> bool:
    stored = decision.allowed and decision.phase == Phase.VALIDATE and not decision.subresource
    return stored and bool(decision.name) and _is_watched(decision)


def _settled(verdicts: dict[Key, Verdict]) -> dict[Key, Verdict]:
    """A skip may be about the request, and then says nothing about the object."""
    return {key: v for key, v in verdicts.items() if v.status in _SETTLED or v.lifted}


def _denials(decision: Decision, record: JsonObject) -> list[events.News]:
    if decision.allowed or not _is_watched(decision):
        return []
    about = Reference.of(call_of(decision, record).review)
    return [
        events.News(about, f"{step}/{rule}".removesuffix("/"), verdict, decision.id, denied=True)
        for (step, _, rule), verdict in recorded_verdicts(record).items()
        if verdict.status in WRONG and verdict.mode == Mode.ENFORCE
    ]
