"""Shadow mode caps every step. It begins and ends with a release, so replicas, scans and reports agree."""

from dataclasses import replace
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from portal.cluster_policies.models import Applied, ShadowClaim
from portal.cluster_policies.readiness import as_far_as_ready, note_faults
from portal.clusters.context import ClusterContext
from portal.findings.models import Notice
from portal.people.access import Access
from portal.store.going_live import make_release
from portal.store.installation import writing
from portal.store.models import Release
from portal.store.releases import in_shadow, live_contents

STARTED = timezone.now()
"""A worker imports this module as it starts."""
SILENCE = timedelta(seconds=60)
"""Workers take jobs in turn, so one that has run none for this long has gone."""


def may_write(context: ClusterContext) -> bool:
    """Ask when a job runs, too: it may have been queued before shadow mode began, or by another worker."""
    return not context.options.shadow and not in_shadow(context.cluster)


def claim_shadow(context: ClusterContext, started: datetime = STARTED) -> bool:
    """Puts this worker's flag in force. False if a newer worker has the other, as during a rollout."""
    cluster, wanted, now = context.cluster, context.options.shadow, timezone.now()
    with transaction.atomic():
        first = {"started_at": started, "seen_at": now}
        claim = ShadowClaim.objects.select_for_update().get_or_create(first, cluster=cluster)[0]
        if in_shadow(cluster) == wanted:
            started = max(started, claim.started_at)
        elif started < claim.started_at and now - claim.seen_at < SILENCE:
            return False
        ShadowClaim.objects.filter(cluster=cluster).update(started_at=started, seen_at=now)
        set_shadow(context, wanted)
    return True


def set_shadow(context: ClusterContext, wanted: bool) -> None:
    """Needs no approval, and works under a pin: whoever starts the server has the database.

    At its end, a step that fails the checks of publishing stays in audit, and holds up no other.
    """
    cluster = context.cluster
    if in_shadow(cluster) == wanted:
        return
    with writing():
        if in_shadow(cluster) == wanted:
            return
        live, by = live_contents(cluster), Access("the server's flags")
        if wanted:
            capped = replace(live, holds=replace(live.holds, shadow=True))
            make_release(cluster, capped, by, Release.Route.HOLD, note="Shadow mode began.")
        else:
            freed, faults = as_far_as_ready(context, live)
            note_faults(cluster, faults)
            release = make_release(cluster, freed, by, Release.Route.RESUMED, note="Shadow mode ended.")
            # No policy is Ready on the strength of a release in which it only audited.
            Applied.objects.filter(cluster=cluster, state=Applied.State.PUBLISHED).update(
                release=release.number
            )
            Notice.objects.filter(
                cluster=cluster, sent_at=None
            ).delete()  # Kyverno has sent its own Events for that time
