"""Gaps for the times in which the hooks were not in place. Each begins when they were last seen to be."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime

from django.db.models import Max, Q
from django.utils import timezone

from admission.base.data_folder import DataDir
from admission.base.limits import Deadline
from admission.cluster.api import Api
from admission.kube.review import Phase
from admission.registration import names, seal
from admission.registration.removal import ALL, held
from portal.clusters.models import Cluster
from portal.jobs.clock import expected_now
from portal.log.gaps import close_lapses, keep_open, note_lapse
from portal.log.models import Gap
from portal.registration.models import Registration, Replica

_ABSENCES = (Gap.HOOK_DELETED, Gap.UNREGISTERED, Gap.STOPPED)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Found:
    """An installation's two configurations for resources, before any repair."""

    missing: list[str]
    edited: list[str]
    created_at: datetime | None
    """That of the newer one."""
    is_held: bool
    release_mark: str


def inspect(api: Api, installation: str) -> Found:
    """Raises LookupFailed."""
    name, verify = names.configuration(installation), names.configuration(installation, names.VERIFY)
    stored = {f"{names.KINDS[phase]}/{name}": api.get(names.path(phase, name), Deadline()) for phase in Phase}
    times = (one["metadata"]["creationTimestamp"] for one in stored.values() if one)
    return Found(
        [title for title, one in stored.items() if one is None],
        [title for title, one in stored.items() if one and not seal.is_intact(one)],
        max(map(datetime.fromisoformat, times), default=None),
        not held(api).isdisjoint((ALL, installation)),
        seal.release_mark(api.get(names.path(Phase.MUTATE, verify), Deadline())),
    )


def note(cluster: Cluster, found: Found, before: Registration | None) -> None:
    """Before the repair, which may fail."""
    if before is None or found.is_held:
        return
    if found.missing and (since := _last_in_place(before)):
        # A restored database has forgotten the clean stop, and the start has noted only its time.
        if stop := Gap.objects.filter(cluster=cluster, reason=Gap.STOPPED, last__gt=since).first():
            Gap.objects.filter(pk=stop.pk).update(ongoing=True)
        absence = Gap.objects.filter(cluster=cluster, reason__in=_ABSENCES, ongoing=True).first()
        # A version that sealed no hooks noted no stop either, and an upgrade begins with one.
        unexplained = Gap.HOOK_DELETED if before.intact_at else Gap.STOPPED
        _keep_open(cluster, absence.reason if absence else unexplained, since, found.missing)
    elif before.intact_at and before.created_at and found.created_at not in (None, before.created_at):
        _note_replacement(cluster, before.intact_at)
    if found.edited and before.intact_at:  # which says that they had a seal
        _keep_open(cluster, Gap.HOOK_EDITED, before.intact_at, found.edited)


def note_hold(cluster: Cluster, before: Registration | None) -> None:
    _keep_open(cluster, Gap.UNREGISTERED, _last_in_place(before) or timezone.now(), [])


def note_stop(cluster: Cluster, withdrawn_at: datetime) -> None:
    """For a server that takes its hooks with it."""
    keep_open(Gap.STOPPED, withdrawn_at, timezone.now(), cluster=cluster)


def note_start(cluster: Cluster, data: DataDir, started_at: datetime) -> None:
    """For a webhook that starts while no other runs. The last may have died, and left its hooks behind."""
    is_noted = Gap.objects.filter(
        cluster=cluster, reason__in=(*_ABSENCES, Gap.NOT_CALLED), ongoing=True
    ).exists()
    if is_noted or not Registration.objects.filter(cluster=cluster).exclude(intact_at=None).exists():
        return
    heard = [Replica.objects.filter(cluster=cluster).aggregate(last=Max("seen_at"))["last"]]
    if data.last_report.exists():  # the database may be an older backup
        heard.append(datetime.fromtimestamp(data.last_report.stat().st_mtime, UTC))
    since = max(filter(None, heard), default=started_at)
    if since > timezone.now():  # a wrong clock has dated it
        since = expected_now()
    if since < started_at:
        note_lapse(
            Gap.STOPPED, since, started_at, "No replica of the webhook was heard from.", cluster=cluster
        )


def note_move(cluster: Cluster, before: Registration | None) -> None:
    """The new cluster has no hooks yet, and the old one may have ended with no clean stop."""
    if (since := _last_in_place(before)) and not Gap.objects.filter(
        cluster=cluster, reason__in=_ABSENCES, ongoing=True
    ):
        keep_open(Gap.STOPPED, since, timezone.now(), "It moved to another cluster.", cluster=cluster)


def note_repair(cluster: Cluster, found: Found) -> None:
    now = timezone.now()
    # A server without its database may have put them back long ago.
    close_lapses(_ABSENCES, now if found.missing else min(found.created_at or now, now), cluster=cluster)
    close_lapses([Gap.HOOK_EDITED], now, cluster=cluster)


def _note_replacement(cluster: Cluster, intact_at: datetime) -> None:
    """Someone else has put a deleted configuration back between two looks. `note_repair` ends the gap."""
    noted = Gap.objects.filter(Q(ongoing=True) | Q(last__gt=intact_at), cluster=cluster, reason__in=_ABSENCES)
    if not noted.exists():
        _keep_open(cluster, Gap.HOOK_DELETED, intact_at, [])


def _last_in_place(before: Registration | None) -> datetime | None:
    if before is None:
        return None
    return before.intact_at or (None if before.release is None else before.checked_at)


def _keep_open(cluster: Cluster, reason: str, since: datetime, titles: list[str]) -> None:
    if not Gap.objects.filter(cluster=cluster, reason=reason, ongoing=True).exists():
        log.warning("%s", ": ".join(filter(None, (Gap.REASONS[reason], ", ".join(titles)))))
    keep_open(reason, since, timezone.now(), ", ".join(titles), cluster=cluster)
