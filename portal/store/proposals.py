"""What publishing some drafts would make of the live release."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from django.conf import settings
from django.utils.module_loading import import_string

from admission.base.errors import PolicyError
from admission.engine import release as compiled
from portal.clusters.context import ClusterContext
from portal.clusters.models import Cluster
from portal.store import checks
from portal.store.contents import Contents
from portal.store.models import Entry, Revision
from portal.store.releases import (
    compile_contents,
    live_contents,
    live_number,
    newest_number,
    release_contents,
)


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

    cluster: Cluster
    base: int
    changes: list[Change]
    contents: Contents
    release: compiled.Release
    warnings: list[str]
    blockers: list[PolicyError]
    offered: list[Revision]
    """All that was proposed, including what is live already."""
    unchecked: list[PolicyError] = field(default_factory=list)
    held_back: set[str] = field(default_factory=set)
    """See `checks.Concerns`. Replays and stored tests see these steps as they will be once checked."""


def unpublished() -> list[Change]:
    """Every draft that differs from the newest release."""
    drafts = Revision.objects.filter(pk__in=Entry.objects.values("draft")).select_related("entry")
    return _changes(release_contents(newest_number()), drafts.order_by("entry__name", "entry__namespace"))


def propose(context: ClusterContext, revisions: Iterable[Revision]) -> Proposal:
    """Raises Invalid if the result would not compile, as when a chain names a policy that is left out."""
    base, revisions = live_number(context.cluster), list(revisions)
    live = live_contents(context.cluster)
    changes = _changes(live, revisions)
    contents = live.with_revisions(change.after for change in changes)
    release = compile_contents(contents, base + 1)
    named = {step.policy for step in release.steps if step.chain and step.policy}
    contents = replace(contents, chained=contents.chained | named)
    found = checks.review(context, release, live, {change.entry.identity for change in changes})
    return Proposal(
        context.cluster,
        base,
        changes,
        contents,
        release,
        found.warnings,
        found.blockers,
        revisions,
        found.unchecked,
        found.held_back,
    )


def failed_checks(proposal: Proposal) -> list[PolicyError]:
    """What the functions in the setting PUBLISH_CHECKS hold against it. They stop all but a local import."""
    return [error for name in settings.PUBLISH_CHECKS for error in import_string(name)(proposal)]


def _changes(live: Contents, revisions: Iterable[Revision]) -> list[Change]:
    changes = [Change(live.revisions.get(revision.entry.identity), revision) for revision in revisions]
    return [change for change in changes if state_of(change.before) != state_of(change.after)]


def state_of(revision: Revision | None) -> object:
    """Equal for two revisions that would act and read the same."""
    return None if revision is None or revision.removed else (revision.text, revision.body, revision.settings)
