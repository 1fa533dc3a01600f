"""The replay that stands for the impact of some drafts, and how much has happened since."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from portal.clusters.models import Cluster
from portal.jobs.models import Job
from portal.people.access import Access
from portal.replay.jobs import PART_CALLS, start_replay
from portal.replay.models import Replay
from portal.replay.reading import Traffic
from portal.store.proposals import Proposal
from portal.store.releases import live_number

USUAL_PERIOD = timedelta(days=7)
LARGE_REPLAYS_EVERY = timedelta(hours=1)
MOST_COUNTED = 1000


def replays_for(access: Access) -> QuerySet[Replay]:
    """Those that cover what this person may see, no more and no less."""
    if access.clusters is not None:
        return Replay.objects.none()  # they have no drafts
    if access.namespaces is None:
        return Replay.objects.filter(namespaces__isnull=True)
    return Replay.objects.filter(namespaces=sorted(access.namespaces), requested_by=access.name)


def replay_drafts(
    proposal: Proposal, access: Access, period: timedelta | None = USUAL_PERIOD, *, existing: bool = False
) -> Replay:
    if existing:
        access.require_cluster_reader("replay only the log")
    return start_replay(
        proposal.cluster,
        [change.after for change in proposal.changes],
        by=access.name,
        since=timezone.now() - period if period else None,
        namespaces=access.namespaces,
        existing=existing,
    )


def impact_of(proposal: Proposal, access: Access) -> Replay | None:
    """Starts a replay unless the last still holds. One at a time, or each tick would queue another."""
    wanted = {change.after for change in proposal.changes}
    candidates = replays_for(access).filter(
        cluster=proposal.cluster, base=live_number(proposal.cluster), revisions=proposal.changes[0].after
    )
    last = next((replay for replay in candidates if set(replay.revisions.all()) == wanted), None)
    if (last and not is_due_again(proposal.cluster, last)) or _has_one_running(access):
        return last
    if last is None:
        return replay_drafts(proposal, access)
    period = last.created_at - last.since if last.since else None
    return replay_drafts(proposal, access, period, existing=last.existing)


def calls_since(cluster: Cluster, replay: Replay) -> int:
    """Those that the log has gained since it was read, up to MOST_COUNTED."""
    return Traffic(cluster, replay.since, replay.namespaces).after(replay.last_call)[:MOST_COUNTED].count()


def is_due_again(cluster: Cluster, replay: Replay) -> bool:
    """A large one takes too long to repeat for each visit, so its page says what it has missed."""
    if replay.created_at < timezone.now() - LARGE_REPLAYS_EVERY:
        return True
    is_quick = replay.result and replay.result["total"] < PART_CALLS and not replay.existing
    return bool(is_quick and calls_since(cluster, replay))


def _has_one_running(access: Access) -> bool:
    lately = Replay.objects.filter(created_at__gt=timezone.now() - LARGE_REPLAYS_EVERY)
    return any(
        one.state == Job.State.RUNNING for one in lately.filter(requested_by=access.name, result_json="")
    )
