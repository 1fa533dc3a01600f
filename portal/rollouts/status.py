"""Where a roll-out stands, and what its stage waits for. Pages, the API and the watcher go by this."""

from dataclasses import asdict, dataclass
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from admission.base.wording import kube_time
from admission.values import JsonObject
from portal.clusters.models import Cluster, active_clusters
from portal.log.models import Gap
from portal.registration.models import Replica
from portal.registration.silences import backlogs, running
from portal.store.installation import current_installation
from portal.store.models import Rollout, RolloutEvent, Surprise, Visit

State = Rollout.State


@dataclass(frozen=True)
class ClusterStatus:
    name: str
    stage: int
    release: int
    """Its live one."""
    state: str
    requests: int
    """Those that were judged by the previous release too."""
    trouble: str


@dataclass(frozen=True)
class Status:
    rollout: Rollout
    waits_for: list[str]
    soak_ends: datetime | None
    clusters: list[ClusterStatus]
    surprises: list[Surprise]
    events: list[RolloutEvent]

    def to_json(self) -> JsonObject:
        """The public form, which docs/rollouts.md describes."""
        return {
            **_fields(self.rollout, "id", "release", "previous", "state", "stage", "reason"),
            "waits_for": self.waits_for,
            "soak_ends": self.soak_ends and kube_time(self.soak_ends),
            "clusters": list(map(asdict, self.clusters)),
            "surprises": [
                {"cluster": one.visit.cluster.name, "decision": one.decision.hex}
                | _fields(one, "sort", "rule", "namespace", "request")
                for one in self.surprises
            ],
            "events": [
                {"at": kube_time(one.at)} | _fields(one, "who", "action", "stage", "text")
                for one in self.events
            ],
        }


def soak_time() -> timedelta | None:
    seconds = current_installation().soak_seconds
    return None if seconds is None else timedelta(seconds=seconds)


def soaking(rollout: Rollout) -> list[Visit]:
    """Those of the last stage that was opened, in which the release changes something."""
    visits = rollout.visits.filter(stage=rollout.stage, differs=True, cluster__removed_at=None)
    return list(visits.select_related("cluster", "rollout").order_by("cluster__name"))


def status_of(rollout: Rollout) -> Status:
    visits = {visit.cluster_id: visit for visit in rollout.visits.all()}
    is_latest = Rollout.objects.first() == rollout
    clusters = active_clusters() if rollout.is_open else Cluster.objects.filter(pk__in=visits)
    is_soaking = rollout.state == State.SOAKING
    return Status(
        rollout,
        waits_for(rollout) if is_soaking else [],
        _soak_ends(soaking(rollout)) if is_soaking else None,
        [_in_cluster(rollout, one, visits.get(one.pk), is_latest) for one in clusters],
        list(Surprise.objects.filter(visit__rollout=rollout).select_related("visit__cluster")),
        list(rollout.events.all()),
    )


def waits_for(rollout: Rollout) -> list[str]:
    """Why the stage has not passed. Empty once it has."""
    visits = soaking(rollout)
    found = [f"{visit.cluster}: {trouble}" for visit in visits if (trouble := trouble_of(visit))]
    visits = [visit for visit in visits if visit.release is not None]
    if soak_time() is None:
        return [*found, "Stages wait until someone promotes."]
    if not found and not visits:
        return ["No cluster of this stage has the release, so nothing is tested."]
    if found:
        return found
    if (ends := _soak_ends(visits)) is None:
        return ["The soak has yet to begin: no worker has seen every replica hold the release."]
    if ends > timezone.now():
        return [f"The soak ends at {ends:%Y-%m-%d %H:%M:%S} UTC."]
    if late := [
        str(visit.cluster) for visit in visits if not visit.judged_until or visit.judged_until < ends
    ]:
        return [f"The last requests of the soak have yet to be judged in {', '.join(late)}."]
    if not any(visit.requests for visit in visits):
        return ["The stage has had no request, so nothing is tested."]
    if not any(visit.telling for visit in visits):
        return ["The stage has had no request that a changed step is for, so the change is not tested."]
    return []


def trouble_of(visit: Visit) -> str:
    """Why the cluster's quiet would prove nothing. A pinned one takes no part."""
    if visit.release is None:
        return ""
    if trouble := _not_enforcing(visit.cluster, visit.release):
        return trouble
    lost = Q(denied__gt=0) | (Q(reason=Gap.SILENT, ongoing=False) & ~Q(detail=""))
    gaps = Gap.objects.filter(lost, cluster=visit.cluster, last__gte=visit.arrived_at)
    if lapse := Gap.objects.filter(cluster=visit.cluster, reason__in=Gap.UNCHECKED, ongoing=True).first():
        return f"{lapse}."
    return "Decisions of the soak are lost." if gaps.exclude(reason=Gap.TRIMMED).exists() else ""


def refusal_in(cluster: Cluster, release: int) -> str:
    """Of a replica that cannot load this release, or a later one."""
    refusing = running(cluster).filter(refused__gte=release).first()
    if refusing is None:
        return ""
    why = refusing.refusal.removesuffix(".")
    return f"The replica {refusing} cannot load release {refusing.refused}: {why}."


def _not_enforcing(cluster: Cluster, release: int) -> str:
    replicas: list[Replica] = list(running(cluster))
    if refusal := refusal_in(cluster, release):
        return refusal
    if late := backlogs(cluster):
        return f"{late[0].cause}."
    if not replicas:
        return "No replica is heard from."
    if behind := [replica for replica in replicas if replica.release < release]:
        return f"The replica {behind[0]} does not hold release {release} yet."
    return ""


def _fields(row: object, *names: str) -> JsonObject:
    return {name: getattr(row, name) for name in names}


def _soak_ends(visits: list[Visit]) -> datetime | None:
    times, soak = [visit.held_at for visit in visits if visit.release is not None], soak_time()
    return max(filter(None, times)) + soak if soak and times and all(times) else None


def _in_cluster(rollout: Rollout, cluster: Cluster, visit: Visit | None, is_latest: bool) -> ClusterStatus:
    is_current = visit is not None and visit.stage == rollout.stage and rollout.is_open
    trouble = ""
    if visit is None or visit.stage is None:
        has_it = cluster.shared_number == rollout.release
        state = "has it" if has_it else "waiting" if rollout.is_open else "not reached"
    elif visit.release is None:
        state = "pinned" if cluster.pinned_by else "has it"
    elif rollout.state == State.ABORTED or (is_current and rollout.state == State.TAKEN_BACK):
        state = "taken back"
    else:
        soaks = is_current and rollout.state == State.SOAKING
        state = "unchanged" if not visit.differs else "soaking" if soaks else "has it"
        if is_latest and not cluster.removed_at:
            trouble = trouble_of(visit) if is_current else _not_enforcing(cluster, visit.release)
    requests = visit.requests if visit else 0
    return ClusterStatus(cluster.name, cluster.stage, cluster.live_number, state, requests, trouble)
