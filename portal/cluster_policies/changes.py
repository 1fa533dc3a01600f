"""Store as many changes as go together, so that one bad object holds up no other."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from django.db import DatabaseError, transaction
from django.db.models import QuerySet

from admission.base.errors import Invalid, PolicyError
from admission.documents.document import Document
from admission.documents.identity import Identity
from admission.documents.kinds import Role as DocumentRole
from admission.releases.document_kinds import compile_document
from portal.clusters.context import ClusterContext
from portal.clusters.models import Cluster
from portal.people.access import Access
from portal.people.models import Role
from portal.store import publishing
from portal.store.drafts import remove_entries, save_documents
from portal.store.models import APPLIED, Approval, Entry, Revision

SOURCE = APPLIED
CLUSTER = Access("the cluster", Role.ADMINISTRATOR, source=SOURCE)
"""The role lets exceptions from the listed namespaces through. The rule on approval binds it all the same."""

_RANKS: dict[str, int] = {DocumentRole.COMPANION: 0, DocumentRole.CHAIN: 2}
"""A policy may need a companion, such as its template, and a chain needs its policies."""

log = logging.getLogger(__name__)


def applied_entries(cluster: Cluster) -> QuerySet[Entry]:
    return Entry.objects.filter(source=SOURCE, cluster=cluster)


@dataclass(frozen=True, slots=True)
class Change:
    identity: Identity
    role: str
    documents: tuple[Document, ...] = ()
    """The document, and perhaps its settings. None for a removal."""

    @property
    def order(self) -> tuple[int, Identity]:
        """Each comes after what it needs, and lets go of that before it is removed."""
        rank = _RANKS.get(self.role, 1)
        return (rank if self.documents else 5 - rank), self.identity

    @property
    def tenant(self) -> str:
        return self.identity.namespace if self.role == DocumentRole.POLICY else ""


@dataclass
class Batch:
    """Use it inside `writing`."""

    context: ClusterContext
    revisions: list[Revision] = field(default_factory=list)
    """Those that can be published together."""
    proposal: publishing.Proposal | None = None
    """Of those revisions."""
    refused: dict[Identity, str] = field(default_factory=dict)
    rejected: set[Identity] = field(default_factory=set)
    """An approver has turned down these very revisions, so they are not offered again."""

    def add(self, changes: Sequence[Change]) -> None:
        """Most mistakes show in a document alone, where finding them takes no attempt on the store."""
        for change in changes:
            try:
                for document in change.documents:
                    compile_document(document)
            except Exception as error:
                self._refuse(change, error)
        if sound := [change for change in changes if change.identity not in self.refused]:
            self._attempt(sound)

    def _attempt(self, changes: Sequence[Change]) -> None:
        """Halves them until the bad ones stand alone."""
        try:
            with transaction.atomic():
                self._store(changes)
        except DatabaseError:
            raise
        except Exception as error:
            if len(changes) == 1:
                self._refuse(changes[0], error)
            else:
                self._attempt(changes[: len(changes) // 2])
                self._attempt(changes[len(changes) // 2 :])

    def _refuse(self, change: Change, error: Exception) -> None:
        why = str(error)
        if not isinstance(error, Invalid):
            log.error("Checking %s crashed", change.identity, exc_info=error)
            why = f"checking it crashed with {type(error).__name__}"
        self.refused[change.identity] = why

    def _store(self, changes: Sequence[Change]) -> None:
        # A refusal goes into the object's status, where a tenant must learn nothing of other namespaces.
        tenant = changes[0].tenant if len(changes) == 1 else ""
        author = Access(CLUSTER.name, Role.AUTHOR, frozenset({tenant}), source=SOURCE) if tenant else CLUSTER
        documents, cluster = (d for change in changes for d in change.documents), self.context.cluster
        entries = save_documents(documents, author=author, owner=cluster).entries
        if gone := {change.identity for change in changes if not change.documents}:
            leaving = [e for e in applied_entries(cluster).select_related("draft") if e.identity in gone]
            remove_entries(
                [entry for entry in leaving if entry.draft and not entry.draft.removed], author=author
            )
            entries += leaving
        drafts = [entry.draft for entry in entries if entry.draft]
        turned_down = set(
            Revision.objects.filter(approvals__state=Approval.State.REJECTED).values_list("pk", flat=True)
        )
        offered = [draft for draft in drafts if draft.pk not in turned_down]
        proposal = publishing.propose(self.context, [*self.revisions, *offered])
        # Nobody is there to read a warning, and what is refused is tried again.
        if errors := proposal.blockers or proposal.unchecked:
            raise Invalid(errors)
        if proposal.changes and (failures := publishing.failed_checks(proposal)):
            raise Invalid([PolicyError("a stored test fails with it")] if tenant else failures)
        self.revisions += offered
        self.proposal = proposal
        self.rejected |= {draft.entry.identity for draft in drafts if draft.pk in turned_down}
