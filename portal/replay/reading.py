"""The log as a stream of requests, whole or a span at a time."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, lru_cache
from itertools import chain, islice
from typing import Any, NamedTuple
from uuid import UUID

import orjson
from django.db.models import F, QuerySet

from admission.kube.review import Phase
from admission.replay.calls import Call, Request, short_record
from admission.replay.pairing import WINDOW_CALLS, WINDOW_MILLISECONDS, pair
from admission.spool.batch import decompress
from admission.spool.earlier_records import masked_record
from admission.spool.lines import is_earlier
from admission.spool.masking import Masks
from portal.clusters.models import Cluster, unmarked_copies
from portal.log import bulk
from portal.log.ids import first_id_at, time_of
from portal.log.models import Body, Decision
from portal.log.records import split_digests
from portal.log.search import Search

PAGE_SIZE = 400
_BODIES_SHARED = 64
_COLUMNS = ("id", "phase", "release", "allowed", "detail", "digests")
_PHASES = {phase.value: phase for phase in Phase}
_WINDOW = timedelta(milliseconds=WINDOW_MILLISECONDS)


class Span(NamedTuple):
    """Both ends are in it."""

    first: UUID
    last: UUID
    size: int


@dataclass(frozen=True)
class Traffic:
    cluster: Cluster
    since: datetime | None = None
    namespaces: Collection[str] | None = None

    @property
    def decisions(self) -> QuerySet[Decision]:
        # A call that was refused for its size has no request, and any release would refuse it.
        decisions = self.cluster.decisions.exclude(operation="").alias(key=F("id"))
        if self.namespaces is None:
            return decisions
        return decisions.filter(namespace__in=[name for name in self.namespaces if name])

    def after(self, call: UUID | None) -> QuerySet[Decision]:
        """With None, all of the period."""
        start = UUID(int=call.int + 1) if call else first_id_at(self.since) if self.since else UUID(int=0)
        return self.decisions.filter(id__gte=start)

    def spans(self, size: int) -> list[Span]:
        """Of what is stored by now."""
        ids = self.decisions.order_by("id").values_list("id", flat=True)
        spans: list[Span] = []
        if (newest := ids.last()) is None:
            return spans
        rest = self.after(None).order_by("id").values_list("id", flat=True).filter(id__lte=newest)
        while found := list(rest[:size]):
            spans.append(Span(found[0], found[-1], len(found)))
            rest = ids.filter(id__gt=found[-1], id__lte=newest)
        return spans

    def requests(self, first: UUID, last: UUID, masks: Masks) -> Iterator[Request]:
        """Those whose earliest call is in the span. Partners are sought beyond both of its ends."""
        ahead = Search(self.cluster, self.decisions, first_id_at(time_of(first) - _WINDOW), first)
        lead_in = list(ahead.page(WINDOW_CALLS, newest_first=True).values_list("id", flat=True))
        beyond = UUID(int=last.int + 1)
        following = self._calls(beyond, first_id_at(time_of(last) + _WINDOW), masks)
        calls = chain(
            self._calls(min(lead_in, default=first), beyond, masks), islice(following, WINDOW_CALLS)
        )
        lowest, highest = first.hex, last.hex
        return (r for r in pair(calls) if lowest <= min(call.id for call in r.calls) <= highest)

    def _calls(self, start: UUID, end: UUID, masks: Masks) -> Iterator[Call]:
        search, beyond = Search(self.cluster, self.decisions, start, end), None
        while page := list(search.page(PAGE_SIZE, newest_first=False, beyond=beyond).values_list(*_COLUMNS)):
            yield from _calls_of(page, masks)
            beyond = page[-1][0]


def _calls_of(page: list[tuple[Any, ...]], masks: Masks) -> Iterator[Call]:
    """`load_records` would parse a body again for each decision that has it, and give every result."""
    digests = [split_digests(bytes(row[-1])) for row in page]
    used = list({digest for own in digests for digest in own})
    stored = {row[0]: row[1] for row in bulk.select(Body, ("digest", "data"), used)}
    parsed = lru_cache(_BODIES_SHARED)(lambda digest: orjson.loads(decompress(stored[digest])))
    copies = cache(unmarked_copies)
    for (key, phase, release, allowed, detail, _), own in zip(page, digests, strict=True):
        try:
            bodies = [parsed(digest) for digest in own]
        except KeyError:
            continue  # retention has removed it meanwhile
        record = short_record(text := decompress(detail), bodies)
        if is_earlier(text):
            record = masked_record(record, masks, copies=copies())
        yield Call(key.hex, _PHASES[phase], release, allowed, record)
