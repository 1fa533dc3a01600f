"""Shadow mode is a cap on every step, kept in the release, so that replicas, scans and reports agree."""

from dataclasses import replace
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from admission.rule import Mode
from portal.cluster_policies.models import Applied, ShadowClaim
from portal.cluster_policies.readiness import as_far_as_ready, note_faults
from portal.config import config
from portal.findings.models import Notice
from portal.people.access import Access
from portal.store.installation import writing
from portal.store.lowered_modes import SHADOW
from portal.store.models import Release
from portal.store.publishing import make_release
from portal.store.releases import is_shadow, live_number, release_contents

STARTED = timezone.now()
"""A worker imports this module as it starts."""
SILENCE = timedelta(seconds=60)
"""Workers take jobs in turn, so one that has run none for this long has gone."""


def in_shadow() -> bool:
    return is_shadow(live_number())


def may_write() -> bool:
    """Ask when a job runs, too: it may have been queued before shadow mode began, or by another worker."""
    return not config.registration.shadow and not in_shadow()


def claim_shadow(wanted: bool, started: datetime = STARTED) -> bool:
    """Puts this worker's flag in force. False if a newer worker has the other, as during a rollout."""
    now = timezone.now()
    with transaction.atomic():
        first = {"started_at": started, "seen_at": now}
        claim = ShadowClaim.objects.select_for_update().get_or_create(first, pk=1)[0]
        if in_shadow() == wanted:
            started = max(started, claim.started_at)
        elif started < claim.started_at and now - claim.seen_at < SILENCE:
            return False
        ShadowClaim.objects.update(started_at=started, seen_at=now)
        set_shadow(wanted)
    return True


def set_shadow(wanted: bool) -> None:
    """Needs no approval, and works under a pin: whoever starts the server has the database.

    At its end, a step that fails the checks of publishing stays in audit, and holds up no other.
    """
    if in_shadow() == wanted:
        return
    with writing():
        if in_shadow() == wanted:
            return
        live, by = release_contents(live_number()), Access("the server's flags")
        if wanted:
            lowered = {**live.lowered, SHADOW: Mode.AUDIT.value}
            make_release(replace(live, lowered=lowered), by, Release.Route.HOLD, note="Shadow mode began.")
        else:
            freed, faults = as_far_as_ready(live, config.connection)
            note_faults(faults)
            release = make_release(freed, by, Release.Route.RESUMED, note="Shadow mode ended.")
            # No policy is Ready on the strength of a release in which it only audited.
            Applied.objects.filter(state=Applied.State.PUBLISHED).update(release=release.number)
            Notice.objects.filter(sent_at=None).delete()  # Kyverno has sent its own Events for that time
