"""What has become of a request for an exception. Once it is granted, only the live release can tell."""

from typing import Any, NamedTuple

from django.utils import timezone

from admission.rule import Exemption
from portal.clusters.models import Cluster
from portal.people.notifications import notify, with_reason
from portal.store.authorship import changes_in
from portal.store.models import ExceptionRequest, Release
from portal.store.releases import live_release, releases_in

State = ExceptionRequest.State
STANDINGS = ("requested", "rejected", "withdrawn", "in force", "ended", "removed")


class Standing(NamedTuple):
    word: str
    """One of STANDINGS."""
    removed_by: Release | None = None


def has_ended(terms: Exemption) -> bool:
    return terms.ends is not None and terms.ends <= timezone.now()


def standing_of(cluster: Cluster, request: ExceptionRequest) -> Standing:
    if request.state == State.REJECTED and request.decided_by == request.requested_by:
        return Standing("withdrawn")
    if request.entry is None:
        return Standing(str(request.state))
    cluster = request.cluster or cluster
    for terms in live_release(cluster).exemptions:
        if terms.identity == request.entry.identity:
            return Standing("ended" if has_ended(terms) else "in force")
    last = releases_in(cluster).filter(items__revision__entry=request.entry).first()
    if not last or not (following := releases_in(cluster).filter(number__gt=last.number).last()):
        return Standing("removed")
    is_selected = following.route == Release.Route.SELECTED
    return Standing(
        "removed", Release.objects.filter(number=following.shared).first() if is_selected else following
    )


def tell_of_removals(release: Release, **_: Any) -> None:
    """A rollback takes exceptions away too, and their workloads are then denied again."""
    gone = [change.entry for change in changes_in(release).changes if change.action == "remove"]
    for request in ExceptionRequest.objects.filter(entry__in=gone):
        text = f"{release} removed the exception of request {request.pk}"
        people = {request.requested_by, request.decided_by} - {release.author}
        notify(people, request._meta.label_lower, request.pk, with_reason(text, why_removed(release)))


def why_removed(release: Release) -> str:
    """Users of one namespace read this. A note on more than the removal could tell them of other teams."""
    if release.restores is not None:
        return f"it went back to release {release.restores}"
    return release.note if len(changes_in(release).changes) == 1 else ""
