"""The two ways out when the database lacks the release in force: import its copy, or discard it."""

from dataclasses import replace

from django.utils import timezone

from admission.base.errors import Invalid, PolicyError
from admission.documents.document import Document
from admission.documents.identity import Identity
from admission.documents.kinds import Role as DocumentRole
from admission.releases.disk_copy import Copy
from admission.releases.document_kinds import identify, kind_of
from portal.clusters.holds import Holds
from portal.jobs.schedules import wake
from portal.jobs.starting import start_job
from portal.log.gaps import close_lapses
from portal.log.models import Gap
from portal.people.access import Access
from portal.people.changes import record
from portal.people.models import Role
from portal.registration import lost_releases
from portal.registration.models import LostRelease
from portal.store.contents import Contents, settings_body
from portal.store.drafts import save_documents
from portal.store.installation import writing
from portal.store.models import Entry, Release
from portal.store.publishing import make_release
from portal.store.releases import compile_contents, live_number


def documents_of(row: LostRelease) -> list[Document]:
    """As they were published, without the holds that lay over them. Raises Invalid if there is no copy."""
    copy = _copy(row)
    return list(map(Document, copy.origin.unlowered or copy.documents))


def import_lost(row: LostRelease, *, by: Access) -> Release:
    """A release with exactly its contents and holds. That changes no verdict, so it needs no check."""
    by.require(Role.ADMINISTRATOR, "import a lost release")
    documents, origin = documents_of(row), _copy(row).origin
    with writing():
        _settle(row, LostRelease.Outcome.IMPORTED, by)
        contents = replace(_save(documents, origin.sources, by), holds=Holds.of_listing(origin.lowered))
        compile_contents(contents)
        note = f"Imported from the copy of release {row.number}, which the database had lost."
        # With its own number if that is free, since decisions go by it.
        return make_release(
            row.cluster, contents, by, Release.Route.ROLLBACK, note=note, lowest_number=row.number
        )


def discard_lost(row: LostRelease, *, by: Access) -> int:
    """Gives the database's newest release, which comes into force."""
    by.require(Role.ADMINISTRATOR, "discard a lost release")
    with writing():
        _settle(row, LostRelease.Outcome.DISCARDED, by)
        start_job("register", cluster=row.cluster)
        wake(row.cluster)
        return live_number(row.cluster)


def _copy(row: LostRelease) -> Copy:
    if not row.copy:
        fix = "start a replica that has it, restore a newer backup, or discard it"
        raise Invalid([PolicyError(f"no copy of release {row.number} has been found", fix=fix)])
    return Copy.of(bytes(row.copy))


def _settle(row: LostRelease, outcome: LostRelease.Outcome, by: Access) -> None:
    """Replicas may have held different releases, and one choice stands for them all."""
    if not lost_releases.pending(row.cluster).filter(pk=row.pk).update(outcome=outcome):
        raise Invalid([PolicyError(f"release {row.number} has been dealt with already")])
    lost_releases.pending(row.cluster).update(outcome=LostRelease.Outcome.DISCARDED)
    close_lapses([Gap.DATABASE_LOST], timezone.now(), cluster=row.cluster)
    record(by, outcome.value, "lost release", row.number)


def _save(documents: list[Document], sources: dict[str, str], by: Access) -> Contents:
    """What an older backup has as drafts stays in their history."""
    roles = [(document, kind_of(document).role) for document in documents]
    settings = {
        d.body["spec"]["policy"]: d.body["spec"] for d, role in roles if role is DocumentRole.SETTINGS
    }
    stored = {entry.identity: entry for entry in Entry.objects.select_related("draft")}
    incoming: list[Document] = []
    chained: set[Identity] = set()
    for document, role in roles:
        if role is DocumentRole.SETTINGS:
            continue
        identity = identify(document)
        draft = entry.draft if (entry := stored.get(identity)) else None
        # A copy has no comments, so a stored text that says the same is the better one.
        is_same = draft and not draft.removed and draft.document().body == document.body
        incoming.append(draft.document() if draft and is_same else document)
        if role is DocumentRole.POLICY:
            own = {key: value for key, value in settings.get(identity.full, {}).items() if key != "policy"}
            if own.pop("chained", False):
                chained.add(identity)
            incoming.append(Document(settings_body(identity, own)))
        if entry:
            Entry.objects.filter(pk=entry.pk).update(source="")  # or only that source could write it
    entries = save_documents(incoming, author=replace(by, source="")).entries
    for entry in entries:
        known = stored.get(entry.identity)
        entry.source = sources.get(entry.identity.full, known.source if known else "")
        entry.save(update_fields=("source",))
    return Contents(chained=frozenset(chained)).with_revisions(e.draft for e in entries if e.draft)
