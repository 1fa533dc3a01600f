"""A release in a few lines: what it changed, and who did it."""

from collections.abc import Iterator
from functools import cached_property

from django.db.models import Q

from admission.documents.kinds import Role as DocumentRole
from portal.clusters.models import active_clusters
from portal.people.access import Access
from portal.store.authorship import changes_in
from portal.store.models import Entry, Release
from portal.store.proposals import Change
from portal.store.releases import is_alone, release_holds, shared_number

_DID = {"add": "Added", "change": "Changed", "remove": "Removed"}
_MADE = {
    Release.Route.EMERGENCY: "Imported on the server by",
    Release.Route.REVIEWED: "Imported from a reviewed source by",
    Release.Route.ROLLBACK: "Rolled back by",
    Release.Route.HOLD: "Held by",
    Release.Route.RESUMED: "Resumed by",
}


class ReleaseRow:
    def __init__(self, release: Release, access: Access) -> None:
        self.release, self._access, self._found = release, access, changes_in(release)
        self.base = self._found.base

    @property
    def is_for_the_fleet(self) -> bool:
        """Whether it was published to several clusters, and so has no cluster's holds or documents."""
        release = self.release
        return release.base is not None and not release.cluster_id and release.route != Release.Route.SELECTED

    @cached_property
    def live(self) -> str:
        """Where it, or what a cluster makes of it, is in force."""
        number, clusters = self.release.number, active_clusters()
        reached = clusters.filter(Q(live_number=number) | Q(shared_number=number, pinned_by="")).count()
        if is_alone():
            return "live" if reached or number == shared_number() else ""
        if not reached:
            return ""
        return "live" if self.release.cluster_id else f"live in {reached} of {clusters.count()}"

    @property
    def can_be_restored(self) -> bool:
        """In a fleet, a rollback is for the shared documents. One cluster goes back by a pin."""
        return self.release.shared is None and self.release.number != shared_number()

    @cached_property
    def lines(self) -> list[str]:
        documents = [_line(change) for change in self._found.changes if self._may_read(change)]
        return documents if self._access.limited else [*self._beside_documents(), *documents]

    @property
    def people(self) -> list[tuple[str, str]]:
        release, writers = self.release, self._found.written_by
        made = (_MADE.get(Release.Route(release.route), "Published by"), release.author)
        if writers == [release.author] and not release.approver:
            return [made]
        approved = [("Approved by", release.approver)] if release.approver else []
        return [("Written by", ", ".join(writers)), *approved, made]

    def _may_read(self, change: Change) -> bool:
        entry = change.entry
        if self._access.clusters is not None:
            return self._access.narrow_entries(Entry.objects.filter(pk=entry.pk)).exists()
        return self._access.can_see(entry.namespace) or not (
            entry.namespace or entry.role == DocumentRole.EXCEPTION
        )

    def _beside_documents(self) -> Iterator[str]:
        if self.release.restores is not None:
            yield f"Went back to release {self.release.restores}"
        if self.is_for_the_fleet:
            return
        before, after = release_holds(self.base).listing(), self.release.holds.listing()
        yield from (f"Held {step} at {mode}" for step, mode in after.items() if before.get(step) != mode)
        yield from (f"Ended the hold on {step}" for step in before if step not in after)


def _line(change: Change) -> str:
    line = f"{_DID[change.action]} {change.entry}"
    old, new = (revision and revision.settings.get("mode") for revision in (change.before, change.after))
    return f"{line}, mode {new or 'as it says itself'}" if old != new and change.action != "remove" else line
