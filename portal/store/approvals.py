"""A second person's approval of exactly some revisions on one release.

An edit of one of them, any other release, or its approver's loss of the role makes it void.
`publishing.publish` finds it by itself.
"""

from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from admission.base.errors import Invalid, PolicyError
from admission.documents.kinds import Role as DocumentRole
from portal.people.access import Access, NotPermitted, access_of
from portal.people.changes import record
from portal.people.models import Role
from portal.people.notifications import notify, retract, with_reason
from portal.store.authorship import authors_of
from portal.store.installation import current_installation, writing
from portal.store.models import Approval, Entry, Revision
from portal.store.proposals import Change, Proposal


def set_approval_required(required: bool, *, by: Access) -> None:
    by.require(Role.ADMINISTRATOR, "switch approval on or off")
    with writing():
        installation = current_installation()
        if installation.approval_required != required:
            installation.approval_required = required
            installation.save(update_fields=("approval_required",))
            record(by, "changed", "setting", "approval", {"required": not required}, {"required": required})


def why_approval_is_needed(proposal: Proposal, publisher: Access) -> str:
    """Empty if this person may publish it alone."""
    if publisher.local or is_reviewed_elsewhere(proposal, publisher):
        return ""
    if current_installation().approval_required:
        return "a second person must approve each release"
    for change in _exceptions(proposal):
        if not (_may_grant(change, publisher) or _has_no_second(change, publisher)):
            return f"{change.entry} is an exception, which an approver other than its author must grant"
    return ""


def grants_by_publishing(proposal: Proposal, publisher: Access) -> bool:
    """Whether it holds exceptions, and this person is the second for all of them."""
    changes = _exceptions(proposal)
    return bool(changes) and all(_may_grant(change, publisher) for change in changes)


def is_reviewed_elsewhere(proposal: Proposal, publisher: Access) -> bool:
    """A reviewed source vouches for its own drafts, and for nobody else's."""
    if not (publisher.reviewed and publisher.source):
        return False
    drafts = [change.after for change in proposal.changes]
    return Entry.objects.filter(source=publisher.source, draft__in=drafts).count() == len(drafts)


def approval_for(proposal: Proposal) -> Approval | None:
    """The request, waiting or approved, for exactly this."""
    wanted = {change.after.pk for change in proposal.changes}
    candidates = Approval.objects.filter(base=proposal.base, state__in=Approval.OPEN)
    for approval in candidates.prefetch_related("revisions"):
        if {revision.pk for revision in approval.revisions.all()} == wanted:
            return approval
    return None


def visible_approvals(access: Access) -> QuerySet[Approval]:
    if not access.can_view or access.clusters is not None:
        return Approval.objects.none()
    if access.namespaces is None:
        return Approval.objects.all()
    return Approval.objects.exclude(
        revisions__in=Revision.objects.exclude(entry__namespace__in=access.namespaces)
    )


def request_approval(proposal: Proposal, *, by: Access, note: str = "") -> Approval:
    """Asking twice gives the same request."""
    require_publisher(proposal, by)
    if not proposal.changes:
        raise Invalid([PolicyError("nothing would change", fix="choose at least one draft")])
    revisions = [change.after for change in proposal.changes]
    with writing():
        current = Entry.objects.filter(draft__in=revisions).count() == len(revisions)
        if not current or not proposal.is_current:
            raise Invalid([PolicyError("the drafts or the release changed meanwhile", fix="look again")])
        if approval := approval_for(proposal):
            return approval
        approval = Approval.objects.create(base=proposal.base, note=note[:500], requested_by=by.name)
        approval.revisions.set(revisions)
        asked = {"base": proposal.base, "revisions": [str(r) for r in revisions], "note": approval.note}
        record(by, "requested", "approval", approval.pk, after=asked)
        return approval


def require_publisher(proposal: Proposal, access: Access) -> None:
    access.require(Role.AUTHOR, "publish")
    for revision in proposal.offered:
        if not access.can_write(revision.entry.role, revision.entry.namespace):
            raise NotPermitted(
                f"{access.name} may not publish one of these drafts", "choose only your namespaces'"
            )


def changes_of(approval: Approval) -> list[Change]:
    base = {one.entry_id: one for one in Revision.objects.filter(items__release=approval.base)}
    return [Change(base.get(one.entry_id), one) for one in approval.revisions.select_related("entry")]


def why_not_approver(approval: Approval, access: Access) -> str:
    """Empty if this person may approve it."""
    revisions = list(approval.revisions.select_related("entry"))
    if not access.can_approve:
        return "that takes the role approver"
    if not all(access.can_write(revision.entry.role, revision.entry.namespace) for revision in revisions):
        return "it reaches beyond your namespaces"
    if access.name == approval.requested_by:
        return "you asked for it"
    if access.name in _writers(approval):
        return "you wrote part of it"
    return ""


def approve(approval: Approval, *, by: Access, comment: str = "") -> None:
    """It publishes nothing: any author of those namespaces may then do so."""
    with writing():
        if reason := why_not_approver(approval, by):
            raise NotPermitted(f"{by.name} may not approve this: {reason}", "ask another approver")
        _decide(approval, Approval.State.APPROVED, (Approval.State.REQUESTED,), by, comment)


def reject(approval: Approval, *, by: Access, comment: str = "") -> None:
    """For an approver, or for the requester, who withdraws it. It works until it is published."""
    with writing():
        entitled = by.can_approve or by.name == approval.requested_by
        if not (entitled and visible_approvals(by).filter(pk=approval.pk).exists()):
            raise NotPermitted(f"{by.name} may not reject this", "ask an approver")
        _decide(approval, Approval.State.REJECTED, Approval.OPEN, by, comment)


def void(approvals: QuerySet[Approval], why: str, *, by: Access) -> None:
    for approval in approvals.filter(state__in=Approval.OPEN):
        move(approval, Approval.State.VOID, by, why)


def void_unless_still_approver(access: Access, by: Access, **_: Any) -> None:
    """An approval that is not published yet counts only while its giver could give it again."""
    with writing():
        for approval in Approval.objects.filter(state=Approval.State.APPROVED, decided_by=access.name):
            if why_not_approver(approval, access):
                move(approval, Approval.State.VOID, by, f"{access.name} approved it, and may no longer do so")


def move(approval: Approval, state: Approval.State, by: Access, comment: str) -> None:
    before = {"state": str(approval.state)}
    approval.state, approval.comment = state, comment[:500]
    approval.save()
    action = "voided" if state == Approval.State.VOID else state.value
    record(by, action, "approval", approval.pk, before, {"state": state.value, "comment": approval.comment})
    _tell(approval, by)


def _tell(approval: Approval, by: Access) -> None:
    about, request = approval._meta.label_lower, f"request {approval.pk} for approval"
    if approval.state == Approval.State.PUBLISHED:
        retract(about, approval.pk)
        return
    people = {approval.requested_by, approval.decided_by, *_writers(approval)}
    if approval.state == Approval.State.VOID:
        # Whoever voids it by an edit or a release may not know that they did.
        text = f"{request.capitalize()} is void"
    else:
        people -= {by.name}
        text = f"{by.name} {'withdrew' if by.name == approval.requested_by else approval.state} {request}"
    users = User.objects.filter(username__in=people).select_related("profile")
    readers = (one.username for one in users if visible_approvals(access_of(one)).contains(approval))
    notify(readers, about, approval.pk, with_reason(text, approval.comment))


def _decide(
    approval: Approval, state: Approval.State, only_from: tuple[str, ...], by: Access, comment: str
) -> None:
    approval.refresh_from_db()
    if approval.state not in only_from:
        why = f": {approval.comment}" if approval.state == Approval.State.VOID else " already"
        raise Invalid([PolicyError(f"the request is {approval.state}{why}")])
    approval.decided_by, approval.decided_at = by.name, timezone.now()
    move(approval, state, by, comment)


def _exceptions(proposal: Proposal) -> list[Change]:
    return [c for c in proposal.changes if c.entry.role == DocumentRole.EXCEPTION and not c.after.removed]


def _may_grant(change: Change, access: Access) -> bool:
    return access.can_grant_exceptions and access.name not in authors_of(change)


def _has_no_second(change: Change, publisher: Access) -> bool:
    """An administrator goes alone only where nobody else could grant it, as in a portal of one person."""
    if not publisher.can_administer:
        return False
    people = {user.username: access_of(user) for user in User.objects.select_related("profile")}
    if publisher.name not in people:
        return True  # the cluster, whose RBAC has said who may write exceptions
    return not any(_may_grant(change, person) for person in people.values())


def _writers(approval: Approval) -> set[str]:
    return {name for change in changes_of(approval) for name in authors_of(change)}
