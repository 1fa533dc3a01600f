"""Who wrote a change, and what a release changed."""

from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from portal.people.access import Access
from portal.store.models import Release, Revision
from portal.store.proposals import Change, state_of
from portal.store.releases import is_alone


def authors_of(change: Change) -> list[str]:
    """Everyone who has edited it since the live text, or a colleague's small edit would hide its writer."""
    authors, live = [change.after.author], state_of(change.before)
    for revision in change.entry.revisions.filter(number__lt=change.after.number).order_by("-number"):
        if state_of(revision) == live:
            break
        authors.append(revision.author)
    return list(dict.fromkeys(reversed(authors)))


def was_rolled_back(change: Change) -> bool:
    """Whether this unpublished draft has been live before."""
    if not change.after.removed:
        return change.after.items.exists()
    line = Q(cluster=change.entry.cluster) if change.entry.cluster and not is_alone() else Q(shared=None)
    later = Release.objects.filter(line, created_at__gt=change.after.created_at)
    return later.exclude(items__revision__entry=change.entry).exists()


def starts_ticked(change: Change, access: Access) -> bool:
    """Whether a page chooses this draft for this person before they have chosen any."""
    return _is_own(change, access) and not was_rolled_back(change)


def _is_own(change: Change, access: Access) -> bool:
    """Whether this person saved it last. A deleted namesake did so before they joined."""
    saved = change.after
    joined_later = User.objects.filter(username=access.name, date_joined__gt=saved.created_at)
    return saved.author == access.name and not joined_later.exists()


@dataclass(frozen=True)
class ReleaseChanges:
    release: Release
    base: int
    """The release before it."""
    changes: list[Change]

    @property
    def written_by(self) -> list[str]:
        """A rollback is the act of whoever made it, whatever texts it brings back."""
        changes = self.changes if self.release.restores is None else []
        authors = [name for change in changes for name in authors_of(change) if name]
        return list(dict.fromkeys(authors)) or [self.release.author]


def changes_in(release: Release) -> ReleaseChanges:
    earlier = Release.objects.filter(number__lt=release.number, shared=None).values_list("number", flat=True)
    base = (earlier.first() or 0) if release.base is None else release.base
    gone = _only_in(base, release.number)
    if release.base is not None and release.shared in (None, release.number):
        gone = gone.filter(entry__cluster=None)  # the base may be from the time of a single cluster
    left = {revision.entry_id: revision for revision in gone}
    changes = [Change(left.pop(came.entry_id, None), came) for came in _only_in(release.number, base)]
    changes += (Change(last, _removal_of(last, release)) for last in left.values())
    changes = [change for change in changes if state_of(change.before) != state_of(change.after)]
    return ReleaseChanges(release, base, sorted(changes, key=lambda change: change.entry.name))


def _only_in(number: int, other: int) -> QuerySet[Revision]:
    return (
        Revision.objects.filter(items__release=number).exclude(items__release=other).select_related("entry")
    )


def _removal_of(last: Revision, release: Release) -> Revision:
    """A rollback removes a document with no revision that says so."""
    removals = last.entry.revisions.filter(
        body="", number__gt=last.number, created_at__lte=release.created_at
    )
    return removals.first() or Revision(entry=last.entry, number=0, author=release.author)
