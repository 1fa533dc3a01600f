"""Whether the parts behind the portal are working."""

from dataclasses import replace
from datetime import timedelta
from typing import Literal, NamedTuple

from django.db.models import F, Max, Sum
from django.utils import timezone
from django.utils.timesince import timesince

from admission.base.wording import count
from portal.clusters.models import Cluster
from portal.jobs.models import UNFINISHED, Job
from portal.log.gaps import recent_lapses
from portal.log.models import Gap, Receipt
from portal.overview.alarms import alarms
from portal.people.access import Access
from portal.registration.models import Registration, Replica
from portal.registration.replicas import SILENCE
from portal.store.releases import current_holds, in_shadow, live_number, pinned_by

RECENT = timedelta(days=1)
LONG_WAIT = timedelta(minutes=2)


class Check(NamedTuple):
    part: str
    state: Literal["good", "warn", "bad", "idle"]
    text: str
    page: str
    """The name of the route that tells more."""
    overrules: bool = False
    """The release does not act as its documents say."""


def health(cluster: Cluster, access: Access) -> list[Check]:
    """Nothing for a person who is limited to namespaces: it tells of the whole cluster."""
    if not access.can_see(""):
        return []
    return [
        *_alarms(cluster),
        *_holds(cluster),
        _registration(cluster),
        *_replicas(cluster),
        *_lapses(cluster),
        _spool(cluster),
        _jobs(),
    ]


def _alarms(cluster: Cluster) -> list[Check]:
    checks = [Check(alarm.part, "bad", alarm.text, alarm.page) for alarm in alarms(cluster) if alarm.text]
    if in_shadow(cluster):
        text = "Every step is in audit, and Gatehouse enforces nothing."
        checks.append(
            Check("Shadow mode", "warn", text, "admin:following_difference_changelist", overrules=True)
        )
    return checks


def _holds(cluster: Cluster) -> list[Check]:
    texts = [f"{name} has pinned the release."] if (name := pinned_by(cluster)) else []
    holds = replace(current_holds(cluster), shadow=False)  # that has a line of its own
    texts += (f"{step} is held at {mode}." for step, mode in holds.listing().items())
    page = "admin:store_release_changelist"
    return [Check("Emergency hold", "warn", " ".join(texts), page, overrules=True)] if texts else []


def _registration(cluster: Cluster) -> Check:
    part, page = "Registration", "admin:registration_registration_changelist"
    if (found := Registration.objects.filter(cluster=cluster).first()) is None:
        return Check(part, "idle", "No cluster is connected. Start with --kubeconfig or --in-cluster.", page)
    if found.state != Registration.State.REGISTERED:
        text = f"{found}. {found.detail}"
        return Check(part, "bad" if found.state == Registration.State.FAILED else "warn", text, page)
    text = " ".join((f"The cluster sends what release {found.release} needs.", *map(str, found.warnings)))
    return Check(part, "warn" if found.warnings else "good", text, page)


def _replicas(cluster: Cluster) -> list[Check]:
    live, page = live_number(cluster), "admin:registration_replica_changelist"
    checks = []
    for replica in Replica.objects.filter(cluster=cluster):
        part, text = f"Replica {replica.name}", f"Holds release {replica.release}"
        if replica.seen_at < timezone.now() - SILENCE:
            checks.append(Check(part, "bad", f"Silent since {replica.seen_at:%H:%M:%S} UTC.", page))
        elif replica.release != live:
            checks.append(Check(part, "warn", f"{text}, and the newest is {live}.", page))
        else:
            checks.append(Check(part, "good", f"{text}.", page))
    return checks or [Check("Replicas", "bad", "No webhook replica has reported.", page)]


def _lapses(cluster: Cluster) -> list[Check]:
    if not (lapses := list(recent_lapses(RECENT, cluster=cluster).order_by("-ongoing", "-last"))):
        return []
    gap = lapses[0]
    when = f"Since {gap.first:%d %b %H:%M:%S} UTC"
    if not gap.ongoing:
        when = f"From {gap.first:%d %b %H:%M:%S} to {gap.last:%d %b %H:%M:%S} UTC"
    more = f" The last day has {count(len(lapses), 'gap')} in all." if len(lapses) > 1 else ""
    return [
        Check("Gaps", "bad" if gap.ongoing else "warn", f"{when}: {gap}.{more}", "admin:log_gap_changelist")
    ]


def _spool(cluster: Cluster) -> Check:
    part, page = "Spool", "admin:log_gap_changelist"
    gaps = Gap.objects.filter(cluster=cluster, last__gte=timezone.now() - RECENT).exclude(reason=Gap.TRIMMED)
    if lost := gaps.aggregate(lost=Sum(F("allowed") + F("denied")))["lost"]:
        return Check(part, "bad", f"It lost {count(lost, 'decision')} in the last day.", page)
    if (last := Receipt.objects.filter(cluster=cluster).aggregate(last=Max("stored_at"))["last"]) is None:
        return Check(part, "idle", "Nothing has arrived from it lately.", page)
    return Check(part, "good", f"Nothing lost in the last day. Last stored at {last:%d %b %H:%M} UTC.", page)


def _jobs() -> Check:
    part, page, jobs = "Jobs", "admin:jobs_job_changelist", Job.objects.order_by()
    finished = jobs.filter(finished_at__gte=timezone.now() - RECENT)
    last_runs = finished.values("name").annotate(last=Max("id")).values("last")
    if failed := sorted(jobs.filter(pk__in=last_runs, state=Job.State.FAILED).values_list("name", flat=True)):
        return Check(part, "bad", f"The last run failed: {', '.join(failed)}.", page)
    oldest = jobs.filter(state=Job.State.QUEUED, slow=False).order_by("id").first()
    if oldest and oldest.created_at < timezone.now() - LONG_WAIT:
        return Check(
            part, "bad", f"One has waited {timesince(oldest.created_at)}. Is a worker running?", page
        )
    return Check(part, "good", f"None failing, {jobs.filter(state__in=UNFINISHED).count()} under way.", page)
