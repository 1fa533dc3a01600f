"""Publishing chosen drafts on top of the last release, and rolling back."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from django.db import transaction
from django.dispatch import Signal

from admission import release as compiled
from admission.cluster.connection import Connection
from admission.errors import Invalid, PolicyError
from portal.jobs.runner import start_job
from portal.store import checks
from portal.store.contents import Contents
from portal.store.installation import writing
from portal.store.models import Entry, Release, ReleaseItem, Revision
from portal.store.releases import compile_contents, live_number, release_contents

published = Signal()
"""Sent with `release` inside the transaction that makes it."""


@dataclass(frozen=True)
class Change:
    before: Revision | None
    after: Revision

    @property
    def entry(self) -> Entry:
        return self.after.entry

    @property
    def action(self) -> Literal["add", "change", "remove"]:
        return "remove" if self.after.removed else "change" if self.before else "add"


@dataclass(frozen=True)
class Proposal:
    """What publishing some revisions would make of the release `base`."""

    base: int
    changes: list[Change]
    contents: Contents
    release: compiled.Release
    warnings: list[str]
    blockers: list[PolicyError]


def unpublished() -> list[Change]:
    """Every draft that differs from the live release."""
    drafts = Revision.objects.filter(pk__in=Entry.objects.values("draft")).select_related("entry")
    return _changes(release_contents(live_number()), drafts.order_by("entry__name", "entry__namespace"))


def propose(revisions: Iterable[Revision], connection: Connection) -> Proposal:
    """Raises Invalid if the result would not compile, as when a chain names a policy that is left out."""
    base = live_number()
    live = release_contents(base)
    changes = _changes(live, revisions)
    contents = live.with_revisions(change.after for change in changes)
    release = compile_contents(contents, base + 1)
    named = {step.policy for step in release.steps if step.chain and step.policy}
    contents = replace(contents, chained=contents.chained | named)
    found = checks.review(release, live, {change.entry.identity for change in changes}, connection)
    return Proposal(base, changes, contents, release, found.warnings, found.blockers)


def publish(proposal: Proposal, *, author: str, note: str = "") -> Release | None:
    """None if nothing would change. Raises Invalid if the proposal is blocked or out of date."""
    if not proposal.changes:
        return None
    if proposal.blockers:
        raise Invalid(proposal.blockers)
    with writing():
        if live_number() != proposal.base:
            raise Invalid(
                [PolicyError("someone has published meanwhile", fix="look again, and publish again")]
            )
        return _make(proposal.contents, author=author, note=note)


def roll_back(number: int, *, author: str, note: str = "") -> Release:
    """A new release with an old one's contents. Drafts stay as they are."""
    if number and not Release.objects.filter(number=number).exists():
        raise Invalid([PolicyError(f"there is no release {number}", fix=f"the last is {live_number()}")])
    contents = release_contents(number)
    compile_contents(contents)
    with writing():
        return _make(contents, author=author, note=note, restores=number)


def _changes(live: Contents, revisions: Iterable[Revision]) -> list[Change]:
    changes = [Change(live.revisions.get(revision.entry.identity), revision) for revision in revisions]
    return [change for change in changes if _state(change.before) != _state(change.after)]


def _state(revision: Revision | None) -> object:
    return None if revision is None or revision.removed else (revision.text, revision.body, revision.settings)


@transaction.atomic
def _make(contents: Contents, *, author: str, note: str, restores: int | None = None) -> Release:
    release = Release.objects.create(
        number=live_number() + 1, author=author, note=note[:500], restores=restores
    )
    ReleaseItem.objects.bulk_create(
        ReleaseItem(release=release, revision=revision, chained=identity in contents.chained)
        for identity, revision in contents.revisions.items()
    )
    start_job("register")
    published.send(Release, release=release)
    return release
