"""Publishing chosen drafts on top of the last release, and rolling back."""

from dataclasses import replace

from admission.base.errors import Invalid, PolicyError
from admission.values import JsonObject
from portal.clusters.models import only_cluster
from portal.config import config
from portal.jobs.starting import start_job
from portal.people.access import Access, NotPermitted
from portal.people.changes import record
from portal.store import approvals
from portal.store.contents import Contents
from portal.store.enforcement_checks import checked
from portal.store.installation import current_installation, with_known_hosts, writing
from portal.store.models import Approval, Entry, Release, ReleaseItem
from portal.store.proposals import Change, Proposal, failed_checks, propose, unpublished
from portal.store.releases import live_number, release_contents
from portal.store.signals import before_publishing, published

__all__ = [
    "Change",
    "NeedsApproval",
    "Proposal",
    "failed_checks",
    "propose",
    "publish",
    "roll_back",
    "unpublished",
]


class NeedsApproval(NotPermitted):
    """Offer `approvals.request_approval`."""


def publish(proposal: Proposal, *, author: Access, note: str = "", may_wait: bool = False) -> Release | None:
    """The one way from drafts to a release, for the pages, the API and imports. None if none was made.

    Raises NeedsApproval, NotPermitted, or Invalid if the proposal is blocked or out of date. While the
    release is pinned it raises too, unless `may_wait` lets the changes wait for the end of that.
    """
    approvals.require_publisher(proposal, author)
    if proposal.changes and (
        errors := proposal.blockers or ([] if author.local else failed_checks(proposal))
    ):
        raise Invalid(errors)
    with writing():
        if live_number() != proposal.base:
            raise Invalid(
                [PolicyError("someone has published meanwhile", fix="look again, and publish again")]
            )
        waits = may_wait and bool(current_installation().pinned_by)
        if waits:
            # What has gone back to the live text must not come out as it was in between.
            Entry.objects.filter(pk__in=[r.entry_id for r in proposal.offered]).update(waiting=None)
        if not proposal.changes:
            before_publishing.send(Release)  # or the caller would report that the last release is in force
            return None
        if not waits:
            require_unpinned()
        route, approver = _clear(proposal, author)
        if not waits:
            return make_release(proposal.contents, author, route, note=note, approver=approver)
        for change in proposal.changes:
            Entry.objects.filter(pk=change.entry.pk).update(waiting=change.after)
        waiting = {"route": route.value, "waiting": [str(change.after) for change in proposal.changes]}
        record(author, "put off", "release", proposal.base + 1, after=waiting)
        return None


def roll_back(number: int, *, author: Access, note: str = "") -> Release:
    """A new release with an old one's contents, and with no approval. Drafts stay as they are."""
    if not author.can_roll_back:
        raise NotPermitted(f"{author.name} may not roll back", "that takes an approver for the whole cluster")
    with writing():
        require_unpinned()
        return restore(number, author, Release.Route.ROLLBACK, note)


def require_unpinned() -> None:
    if name := current_installation().pinned_by:
        cause = f"{name} has pinned release {live_number()}"
        raise Invalid([PolicyError(cause, fix="an administrator must resume publishing first")])


def restore(number: int, author: Access, route: Release.Route, note: str) -> Release:
    """Use it inside `writing`. Modes stay lowered as they are now, not as they were then."""
    if number and not Release.objects.filter(number=number).exists():
        raise Invalid([PolicyError(f"there is no release {number}", fix=f"the last is {live_number()}")])
    contents = replace(release_contents(number), lowered=release_contents(live_number()).lowered)
    contents = checked(contents, with_known_hosts(config.connection), author)
    return make_release(contents, author, route, note=note, restores=number)


def make_release(
    contents: Contents,
    author: Access,
    route: Release.Route,
    *,
    note: str,
    approver: str = "",
    restores: int | None = None,
    lowest_number: int = 0,
) -> Release:
    """It checks no content: it is for the store's own services, inside `writing`."""
    before_publishing.send(Release)
    base = live_number()
    live = release_contents(base)
    release = Release.objects.create(
        number=max(base + 1, lowest_number),
        author=author.name,
        approver=approver,
        route=route,
        note=note[:500],
        restores=restores,
        lowered=dict(contents.lowered),
    )
    ReleaseItem.objects.bulk_create(
        ReleaseItem(release=release, revision=revision, chained=identity in contents.chained)
        for identity, revision in contents.revisions.items()
    )
    how = {"route": route.value, "approver": approver, "note": release.note}
    after = _apart(release.number, contents, live) | {key: value for key, value in how.items() if value}
    record(author, "published", "release", release.number, _apart(base, live, contents), after)
    approvals.void(Approval.objects.all(), f"release {release.number} came first", by=author)
    start_job("register")
    published.send(Release, cluster=only_cluster(), release=release)
    return release


def _clear(proposal: Proposal, author: Access) -> tuple[Release.Route, str]:
    """The route that lets it through, and its approver. An approval is used up by this."""
    if author.local:
        return Release.Route.EMERGENCY, ""
    approval = approvals.approval_for(proposal)
    if approval and approval.state == Approval.State.APPROVED:
        approvals.move(approval, Approval.State.PUBLISHED, author, approval.comment)
        return Release.Route.APPROVED, approval.decided_by
    if reason := approvals.why_approval_is_needed(proposal, author):
        raise NeedsApproval(reason, f"request {approval.pk} is waiting" if approval else "ask for approval")
    if approvals.is_reviewed_elsewhere(proposal, author):
        return Release.Route.REVIEWED, ""
    return Release.Route.DIRECT, author.name if approvals.grants_by_publishing(proposal, author) else ""


def _apart(number: int, contents: Contents, other: Contents) -> JsonObject:
    """What a release has that the other lacks."""
    own = sorted(str(r) for identity, r in contents.revisions.items() if other.revisions.get(identity) != r)
    lowered = {"lowered": dict(contents.lowered)} if contents.lowered else {}
    return {"release": number, "revisions": own, **lowered}
