"""A release in a few lines: what it changed, and who did it."""

from collections.abc import Iterator
from functools import cached_property

from admission.documents.kinds import Role as DocumentRole
from portal.people.access import Access
from portal.store.authorship import changes_in
from portal.store.models import Release
from portal.store.proposals import Change
from portal.store.releases import release_holds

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
        return self._access.can_see(entry.namespace) or not (
            entry.namespace or entry.role == DocumentRole.EXCEPTION
        )

    def _beside_documents(self) -> Iterator[str]:
        if self.release.restores is not None:
            yield f"Went back to release {self.release.restores}"
        before, after = release_holds(self.base).listing(), self.release.holds.listing()
        yield from (f"Held {step} at {mode}" for step, mode in after.items() if before.get(step) != mode)
        yield from (f"Ended the hold on {step}" for step in before if step not in after)


def _line(change: Change) -> str:
    line = f"{_DID[change.action]} {change.entry}"
    old, new = (revision and revision.settings.get("mode") for revision in (change.before, change.after))
    return f"{line}, mode {new or 'as it says itself'}" if old != new and change.action != "remove" else line
