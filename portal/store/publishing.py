"""Publishing chosen drafts on top of the last release, and rolling back."""

from dataclasses import replace

from admission.base.errors import Invalid, PolicyError
from admission.values import JsonObject
from portal.clusters.context import ClusterContext
from portal.clusters.models import Cluster
from portal.jobs.schedules import wake
from portal.jobs.starting import start_job
from portal.people.access import Access, NotPermitted
from portal.people.changes import record
from portal.store import approvals
from portal.store.contents import Contents
from portal.store.enforcement_checks import checked
from portal.store.installation import writing
from portal.store.models import Approval, Entry, Release, ReleaseItem
from portal.store.proposals import Change, Proposal, failed_checks, propose, unpublished
from portal.store.releases import (
    current_holds,
    live_contents,
    live_number,
    newest_number,
    pinned_by,
    release_contents,
)
from portal.store.server_flags import with_known_hosts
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
    cluster = proposal.cluster
    if proposal.changes and (
        errors := proposal.blockers or ([] if author.local else failed_checks(proposal))
    ):
        raise Invalid(errors)
    with writing():
        if live_number(cluster) != proposal.base:
            raise Invalid(
                [PolicyError("someone has published meanwhile", fix="look again, and publish again")]
            )
        waits = may_wait and bool(pinned_by(cluster))
        if waits:
            # What has gone back to the live text must not come out as it was in between.
            Entry.objects.filter(pk__in=[r.entry_id for r in proposal.offered]).update(waiting=None)
        if not proposal.changes:
            # Or the caller would report that the last release is in force.
            before_publishing.send(Release, cluster=cluster)
            return None
        if not waits:
            require_unpinned(cluster)
        route, approver = _clear(proposal, author)
        if not waits:
            contents = replace(
                proposal.contents, holds=proposal.contents.holds.holding_back(proposal.held_back)
            )
            return make_release(cluster, contents, author, route, note=note, approver=approver)
        for change in proposal.changes:
            Entry.objects.filter(pk=change.entry.pk).update(waiting=change.after)
        waiting = {"route": route.value, "waiting": [str(change.after) for change in proposal.changes]}
        record(author, "put off", "release", proposal.base + 1, after=waiting)
        return None


def roll_back(context: ClusterContext, number: int, *, author: Access, note: str = "") -> Release:
    """A new release with an old one's contents, and with no approval. Drafts stay as they are."""
    if not author.can_roll_back:
        raise NotPermitted(f"{author.name} may not roll back", "that takes an approver for the whole cluster")
    with writing():
        require_unpinned(context.cluster)
        return restore(context, number, author, Release.Route.ROLLBACK, note)


def require_unpinned(cluster: Cluster) -> None:
    if name := pinned_by(cluster):
        cause = f"{name} has pinned release {live_number(cluster)}"
        raise Invalid([PolicyError(cause, fix="an administrator must resume publishing first")])


def restore(context: ClusterContext, number: int, author: Access, route: Release.Route, note: str) -> Release:
    """Use it inside `writing`. Modes stay lowered as they are now, not as they were then."""
    if number and not Release.objects.filter(number=number).exists():
        raise Invalid([PolicyError(f"there is no release {number}", fix=f"the last is {newest_number()}")])
    contents = replace(release_contents(number), holds=current_holds(context.cluster))
    contents = checked(with_known_hosts(context), contents, author)
    return make_release(context.cluster, contents, author, route, note=note, restores=number)


def make_release(
    cluster: Cluster,
    contents: Contents,
    author: Access,
    route: Release.Route,
    *,
    note: str,
    approver: str = "",
    restores: int | None = None,
    lowest_number: int = 0,
) -> Release:
    """It goes live in the cluster with no check, so it is for the store's own services, inside `writing`."""
    before_publishing.send(Release, cluster=cluster)
    base, live = live_number(cluster), live_contents(cluster)
    holds = Release.columns_of(contents.holds)
    release = Release.objects.create(
        number=max(newest_number() + 1, lowest_number),
        author=author.name,
        approver=approver,
        route=route,
        note=note[:500],
        restores=restores,
        **holds,
    )
    Cluster.objects.filter(pk=cluster.pk).update(live_number=release.number, **holds)
    ReleaseItem.objects.bulk_create(
        ReleaseItem(release=release, revision=revision, chained=identity in contents.chained)
        for identity, revision in contents.revisions.items()
    )
    how = {"route": route.value, "approver": approver, "note": release.note}
    after = _apart(release.number, contents, live) | {key: value for key, value in how.items() if value}
    record(author, "published", "release", release.number, _apart(base, live, contents), after)
    approvals.void(Approval.objects.all(), f"release {release.number} came first", by=author)
    start_job("register", cluster=cluster)
    wake(cluster)
    published.send(Release, cluster=cluster, release=release)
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
    lowered = {"lowered": contents.holds.listing()} if contents.holds else {}
    return {"release": number, "revisions": own, **lowered}
