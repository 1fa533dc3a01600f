"""One replay's setting, and the work that the command and the jobs share."""

import gc
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from uuid import UUID

from django.db import transaction
from django.db.models import F, Sum

from admission.base.errors import Invalid
from admission.cluster.api import Api
from admission.cluster.connection import Connection
from admission.cluster.live import open_cluster
from admission.documents.document import Document
from admission.engine.release import Release
from admission.replay.comparing import Comparison
from admission.replay.coverage import not_seen
from admission.replay.existing import existing_summary, replay_existing
from admission.replay.plans import Plans
from admission.replay.tally import Tally
from admission.rule import Mode
from admission.spool.masking import Masks
from admission.spool.settings import MaskSettings
from admission.values import JsonObject
from portal.clusters.context import ClusterContext
from portal.log.models import Gap
from portal.people.access import Access
from portal.replay.reading import Traffic
from portal.store.drafts import save_documents
from portal.store.editing import discreetly
from portal.store.installation import writing
from portal.store.models import Entry
from portal.store.proposals import Proposal, propose
from portal.store.releases import compiled_release
from portal.store.server_flags import known_exclusions, known_recorded_kinds, known_skip_rules

REPORT_EVERY = 1_000


def propose_files(
    context: ClusterContext,
    documents: list[Document],
    *,
    author: Access,
    mode: Mode | None = None,
    prune: bool = False,
) -> Proposal:
    """What `import --publish` would make live. It goes the same way, and takes it back. Raises Invalid.

    Since nothing is stored, it may change what another source manages.
    """
    with writing():
        others = Entry.objects.exclude(source__in=("", author.source))
        sources = dict(others.values_list("pk", "source"))
        others.update(source="")
        saved = save_documents(documents, author=author, mode=mode, prune=prune)
        entries = (*saved.entries, *saved.removed)
        with discreetly(author):
            proposal = propose(context, (entry.draft for entry in entries if entry.draft))
        proposal.warnings[:0] = map(str, saved.warnings)
        proposal.warnings.extend(
            f"{entry} is managed by the source {sources[entry.pk]!r}, so make the change there"
            for entry in saved.changed
            if entry.pk in sources
        )
        transaction.set_rollback(True)
    return proposal


def warnings_of(proposal: Proposal) -> list[str]:
    return [*proposal.warnings, *(f"it cannot be published yet: {blocker}" for blocker in proposal.blockers)]


@dataclass(frozen=True)
class Setting:
    current: Release
    draft: Release
    traffic: Traffic
    connection: Connection
    masks: MaskSettings
    live: bool = False
    held: dict[str, str] = field(default_factory=dict)
    """See `holds.Unheld`."""

    def replay_span(self, first: UUID, last: UUID, report: Callable[[int], None]) -> Tally:
        """`report` is given the number of calls that are done, now and then."""
        tally, calls = Tally(), 0
        with self._comparison(for_existing=False) as comparison, _rare_collections():
            for request in self.traffic.requests(first, last, Masks(self.masks)):
                tally.count(request, comparison.change(request))
                calls += len(request.calls)
                if tally.total % REPORT_EVERY == 0:
                    report(calls)
        report(calls)
        return tally

    def replay_existing(self, checkpoint: JsonObject) -> Iterator[JsonObject]:
        """Gives a checkpoint after each page. Raises LookupFailed if the cluster cannot be read."""
        with Api(self.connection) as api, self._comparison(for_existing=True) as comparison:
            yield from replay_existing(api, comparison, self.traffic.namespaces, checkpoint)

    def result(self, tally: Tally, existing: JsonObject | None) -> JsonObject:
        """`existing` is the last checkpoint."""
        steps = Plans(self.draft).steps_not_in(Plans(self.current))
        past = filter(None, map(past_release, tally.releases - {self.current.number}))
        cluster, since, namespaces = self.traffic.cluster, self.traffic.since, self.traffic.namespaces
        options = replace(known_exclusions(cluster), recorded_kinds=known_recorded_kinds(cluster))
        return tally.summary() | {
            "not_seen": not_seen(
                steps, [self.current, *past], tally.traffic, options, namespaces, known_skip_rules(cluster)
            ),
            "lost": self._lost() if namespaces is None else 0,
            "existing": None if existing is None else existing_summary(existing),
            "held": self.held,
            "release": self.current.number,
            "since": since and since.isoformat(),
        }

    def _lost(self) -> int:
        gaps = Gap.objects.filter(cluster=self.traffic.cluster).exclude(reason=Gap.TRIMMED)
        gaps = gaps.filter(last__gte=self.traffic.since) if self.traffic.since else gaps
        return gaps.aggregate(lost=Sum(F("allowed") + F("denied")))["lost"] or 0

    @contextmanager
    def _comparison(self, *, for_existing: bool) -> Iterator[Comparison]:
        # With no connection it reaches nothing.
        with closing(open_cluster(self.connection if self.live else Connection())) as cluster:
            yield Comparison(
                self.current,
                self.draft,
                masks=self.masks,
                recorded=past_release,
                live=cluster if self.live else None,
                for_existing=for_existing,
            )


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Parsed records have no cycles, and Python would spend a fifth of a replay looking for some."""
    usual = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def past_release(number: int) -> Release | None:
    try:
        return compiled_release(number)
    except Invalid:
        return None  # it may name a plugin that is no longer installed
