"""Store a batch from a spool. Storing one twice changes nothing."""

import hashlib
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from admission.spool.batch import DIGEST_BYTES, Packed, unpack
from admission.spool.record import RuleHit, Summary, id_time
from portal.base.nul import without_nul
from portal.clusters.models import Cluster
from portal.log import bulk, rollups, rule_hits
from portal.log.gaps import note_gap, note_lapse
from portal.log.ids import from_milliseconds
from portal.log.late_arrivals import note_late
from portal.log.models import MESSAGE_LENGTH, NAME_LENGTH, Body, Decision, Gap, Mention, Receipt, Usage

TASK = "gatehouse.store"
USUAL_SKEW = timedelta(minutes=1)

ROW_BYTES = 800
MENTION_BYTES = 200
BODY_BYTES = 120
"""About what the columns and indexes of each take, beside the compressed data."""

decisions_stored = Signal()
"""Sent inside the storing transaction, so once for each decision, with `cluster` and `summaries`.

`records.load_records` gives the rest of each. If a receiver raises, nothing is stored and the batch comes
again. Storing waits for the receivers: leave slow work to a job.
"""

_COLUMNS = (*Summary._fields[:-1], "cluster_id", "size", "digests", "detail")


def store(message: str, *, cluster: Cluster) -> int:
    """Gives the number of decisions that were new."""
    batch = unpack(message)
    source = _fitted(batch.source)
    with transaction.atomic():
        usage = Usage.locked(cluster)
        received = set(bulk.present(Receipt, "name", [part.name for part in batch.parts]))
        parts = [part for part in batch.parts if part.name not in received]
        now = timezone.now()
        Receipt.objects.bulk_create(Receipt(cluster=cluster, name=part.name, stored_at=now) for part in parts)
        for part in parts:
            for gap in part.gaps:
                first, last = from_milliseconds(gap.first), from_milliseconds(gap.last)
                if gap.reason == Gap.CLOCK:  # dated by a receipt, for which our own clock may have been ahead
                    first, last = min(first, now), min(last, now)
                note_gap(gap.reason, source, first, last, gap.allowed, gap.denied, cluster=cluster)
        if new := _new([decision for part in parts for decision in part.decisions]):
            new, bodies = keyed_for(cluster, new, batch.bodies)
            usage.size += _store_decisions(cluster, new) + store_bodies(cluster, new, bodies)
            usage.save()
            summaries = [decision.summary for decision in new]
            rollups.count(cluster, summaries)
            _note_future(cluster, summaries, source, now)
            note_late(cluster, summaries, now)
            decisions_stored.send(Decision, cluster=cluster, summaries=summaries)
    return len(new)


def _note_future(cluster: Cluster, summaries: list[Summary], source: str, now: datetime) -> None:
    """No search or report of the present would find them."""
    latest = from_milliseconds(id_time(max(summary.id for summary in summaries)))
    if latest > now + USUAL_SKEW:
        detail = f"Decisions arrived with times up to {latest:%Y-%m-%d %H:%M:%S} UTC."
        note_lapse(Gap.CLOCK, now, now, detail, source, cluster=cluster)


def _new(decisions: list[Packed]) -> list[Packed]:
    """Receipts are kept for days, and a spool may come back after weeks."""
    by_id = {decision.summary.id: decision for decision in decisions}
    for stored in bulk.present(Decision, "id", list(by_id)):
        del by_id[UUID(str(stored)).hex]
    return [Packed(storable(summary), detail, digests) for summary, detail, digests in by_id.values()]


def storable(summary: Summary) -> Summary:
    """PostgreSQL refuses a NUL, and text past a column's or an index's length."""
    texts = "".join([value for value in summary if type(value) is str])
    if summary.findings or len(texts) > NAME_LENGTH or "\0" in texts or not texts.isascii():
        fitted = Summary._make(_fitted(value) if type(value) is str else value for value in summary)
        findings = [RuleHit._make(map(_fitted, finding)) for finding in summary.findings]
        return fitted._replace(message=_fitted(summary.message, MESSAGE_LENGTH), findings=findings)
    return summary


def _fitted(text: str, length: int = NAME_LENGTH) -> str:
    text = without_nul(text)
    # An index's limit is in bytes.
    return text[:length] if text.isascii() else text.encode()[:length].decode(errors="ignore")


def keyed_for(
    cluster: Cluster, decisions: Sequence[Packed], bodies: Mapping[bytes, bytes]
) -> tuple[list[Packed], dict[bytes, bytes]]:
    """With the digests under which this cluster keeps the bodies."""
    keys = {
        digest: hashlib.sha256(b"%d %b" % (cluster.pk, digest)).digest()[:DIGEST_BYTES] for digest in bodies
    }
    keyed = [
        Packed(summary, detail, [keys[one] for one in digests]) for summary, detail, digests in decisions
    ]
    return keyed, {keys[digest]: body for digest, body in bodies.items()}


def _store_decisions(cluster: Cluster, decisions: Sequence[Packed]) -> int:
    rows, mentions, total = [], [], 0
    for summary, detail, digests in decisions:
        steps = rule_hits.by_step(summary.findings) if summary.findings else {}
        mentions += [(cluster.pk, summary.id, step, hits) for step, hits in steps.items()]
        size = ROW_BYTES + len(detail) + len(summary.message) + MENTION_BYTES * len(steps)
        rows.append((*summary[:-1], cluster.pk, size, b"".join(digests), detail))
        total += size
    bulk.insert(Decision, _COLUMNS, rows)
    bulk.insert(Mention, ("cluster_id", "decision_id", "step", "hits"), mentions)
    return total


def store_bodies(cluster: Cluster, decisions: Sequence[Packed], bodies: Mapping[bytes, bytes]) -> int:
    used_at = id_time(max(decision.summary.id for decision in decisions))
    used = {digest for decision in decisions for digest in decision.digests}
    denied = {digest for decision in decisions if not decision.summary.allowed for digest in decision.digests}
    known = set(map(bytes, bulk.present(Body, "digest", list(used))))
    Body.objects.filter(digest__in=known, used_at__lt=used_at).update(used_at=used_at)
    Body.objects.filter(digest__in=known & denied, denied=False).update(denied=True)
    sizes = {key: BODY_BYTES + len(bodies[key]) for key in used - known}
    rows = [(key, cluster.pk, key in denied, used_at, size, bodies[key]) for key, size in sizes.items()]
    bulk.insert(Body, ("digest", "cluster_id", "denied", "used_at", "size", "data"), rows)
    return sum(sizes.values())
