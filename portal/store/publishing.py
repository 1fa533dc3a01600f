"""Publishing chosen drafts on top of the last release, and rolling back."""

from dataclasses import replace

from admission.base.errors import Invalid, PolicyError
from portal.clusters.context import ClusterContext
from portal.clusters.models import Cluster
from portal.people.access import Access, NotPermitted
from portal.people.changes import record
from portal.store import approvals, rollouts
from portal.store.contents import Contents
from portal.store.enforcement_checks import checked
from portal.store.going_live import make_release
from portal.store.installation import writing
from portal.store.models import Approval, Entry, Release
from portal.store.proposals import Change, Proposal, failed_checks, propose, unpublished
from portal.store.releases import (
    basis_of,
    is_alone,
    live_contents,
    live_number,
    newest_number,
    parts_of,
    pinned_by,
    release_contents,
    shared_contents,
)
from portal.store.selection import in_cluster
from portal.store.server_flags import with_known_hosts, without_asking
from portal.store.signals import before_publishing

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
        if not proposal.is_current:
            raise Invalid(
                [PolicyError("someone has published meanwhile", fix="look again, and publish again")]
            )
        waits = may_wait and bool(blocking_pin(proposal))
        if waits:
            # What has gone back to the live text must not come out as it was in between.
            Entry.objects.filter(pk__in=[r.entry_id for r in proposal.offered]).update(waiting=None)
        if not proposal.changes:
            # Or the caller would report that the last release is in force.
            before_publishing.send(Release, cluster=cluster)
            return None
        if not waits and blocking_pin(proposal):
            require_unpinned(cluster)
        route, approver = _clear(proposal, author)
        if not waits:
            return release_now(proposal, author, route, note=note, approver=approver)
        for change in proposal.changes:
            Entry.objects.filter(pk=change.entry.pk).update(waiting=change.after)
        waiting = {"route": route.value, "waiting": [str(change.after) for change in proposal.changes]}
        record(author, "put off", "release", proposal.base + 1, after=waiting)
        return None


def blocking_pin(proposal: Proposal) -> str:
    """Who has pinned the release that it would replace. A shared release passes a pinned cluster by."""
    return pinned_by(proposal.cluster) if proposal.shared is None else ""


def release_now(
    proposal: Proposal, author: Access, route: Release.Route, *, note: str, approver: str = ""
) -> Release:
    """With no check, so it is for the store's own services, inside `writing`."""
    if proposal.shared is None:
        contents = replace(proposal.contents, holds=proposal.contents.holds.holding_back(proposal.held_back))
        return make_release(proposal.cluster, contents, author, route, note=note, approver=approver)
    before_publishing.send(Release, cluster=proposal.cluster)
    if proposal.is_urgent:
        drafts = [change.after for change in proposal.changes]
        return rollouts.share_urgently(drafts, author, route, note=note, approver=approver)
    return rollouts.share_by_stages(proposal.shared, author, route, note=note, approver=approver)


def roll_back(context: ClusterContext, number: int, *, author: Access, note: str = "") -> Release:
    """A new release with an old one's contents, and with no approval. Drafts stay as they are.

    In a fleet it takes the shared documents back, in every cluster at once.
    """
    if not author.can_roll_back:
        raise NotPermitted(f"{author.name} may not roll back", "that takes an approver for the whole cluster")
    with writing():
        if is_alone():
            require_unpinned(context.cluster)
            return restore(context, number, author, Release.Route.ROLLBACK, note)
        before_publishing.send(Release, cluster=context.cluster)
        _stored(number)
        number = basis_of(number)
        checked(without_asking(context.cluster), _as_then(context.cluster, number), author)
        return rollouts.share_at_once(
            shared_contents(number), author, Release.Route.ROLLBACK, note=note, restores=number
        )


def require_unpinned(cluster: Cluster) -> None:
    if name := pinned_by(cluster):
        cause = f"{name} has pinned release {live_number(cluster)}"
        raise Invalid([PolicyError(cause, fix="an administrator must resume publishing first")])


def restore(context: ClusterContext, number: int, author: Access, route: Release.Route, note: str) -> Release:
    """Use it inside `writing`. Modes stay lowered as they are now, not as they were then."""
    contents = checked(with_known_hosts(context), _as_then(context.cluster, number), author)
    return make_release(
        context.cluster, contents, author, route, shared=basis_of(number), note=note, restores=number
    )


def _stored(number: int) -> Release:
    if (release := Release.objects.filter(number=number).first()) is None and number:
        raise Invalid([PolicyError(f"there is no release {number}", fix=f"the last is {newest_number()}")])
    return release or Release(number=0)


def _as_then(cluster: Cluster, number: int) -> Contents:
    """The cluster's own documents go back too if that release was its own, and otherwise stay."""
    release, cluster = _stored(number), Cluster.objects.get(pk=cluster.pk)
    if release.cluster_id not in (None, cluster.pk):
        raise Invalid([PolicyError(f"release {number} is another cluster's")])
    was_own = release.cluster_id or (release.base is None and is_alone())
    own = parts_of(release_contents(number) if was_own else live_contents(cluster), cluster).own
    return in_cluster(cluster, shared_contents(basis_of(number)), replace(own, holds=cluster.holds))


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
