"""One look at a cluster whose stage soaks: halt the roll-out, take the stage back, or let it pass."""

from collections.abc import Callable

from django.utils import timezone

from admission.base.wording import count
from admission.spool.settings import MaskSettings
from portal.clusters.models import Cluster
from portal.registration.silences import running
from portal.rollouts.judging import Judge, Judged
from portal.rollouts.status import refusal_in, soak_time, soaking, waits_for
from portal.store import rollouts
from portal.store.installation import writing
from portal.store.models import Rollout, Surprise, Visit

EVERY_SECONDS = 3

State = Rollout.State


def watched(cluster: Cluster) -> Visit | None:
    """A halted stage keeps the release, so it is still watched for errors."""
    visits = Visit.objects.filter(cluster=cluster, rollout__state__in=(State.SOAKING, State.HALTED))
    visit = visits.exclude(release=None).select_related("rollout", "cluster").first()
    return visit if visit and visit.stage == visit.rollout.stage and not visit.cluster.removed_at else None


def watch(cluster: Cluster, masks: MaskSettings, alive: Callable[[], None] = lambda: None) -> None:
    if (visit := watched(cluster)) is None:
        return
    judged = Judge(visit, masks, alive).run() if visit.differs else None  # before the lock, as it takes time
    with writing():
        now = watched(cluster)
        if now != visit or now is None or _progress(now) != _progress(visit):
            return
        rollout = now.rollout
        if judged:
            _keep(visit, judged)
        found = list(visit.surprises.all())
        if errors := [one for one in found if one.sort == Surprise.Sort.ERROR]:
            rollouts.take_back(rollout, cluster, f"{_first(errors, 'made an error')}, and did not before.")
        elif rollout.state == State.HALTED:
            return
        elif found:
            rollouts.halt(
                rollout, cluster, f"{_first(found, 'denies a request')}. The forecast did not show that."
            )
        elif refusal := refusal_in(cluster, visit.release or 0):
            rollouts.halt(rollout, cluster, refusal)
        elif _has_soaked(visit) and not waits_for(rollout):
            requests = count(sum(one.requests for one in soaking(rollout)), "request")
            rollouts.pass_stage(
                rollout, f"Stage {rollout.stage} has soaked, with {requests} and no surprise."
            )


def _progress(visit: Visit) -> tuple[object, ...]:
    return visit.rollout.release, visit.judged_until


def _keep(visit: Visit, judged: Judged) -> None:
    visit.judged_until = judged.until
    visit.requests += judged.requests
    visit.telling += judged.telling
    held = [replica.release for replica in running(visit.cluster) if not replica.is_silent]
    if not visit.held_at and held and min(held) >= (visit.release or 0):
        visit.held_at = timezone.now()
    visit.save()
    Surprise.objects.bulk_create(judged.surprises)


def _has_soaked(visit: Visit) -> bool:
    """It spares most looks the questions about every other cluster."""
    soak = soak_time()
    return bool(soak and visit.held_at and visit.judged_until and visit.judged_until >= visit.held_at + soak)


def _first(surprises: list[Surprise], did: str) -> str:
    first = surprises[0]
    where = f"in the namespace {first.namespace}" if first.namespace else "outside any namespace"
    return f"The rule {first.rule} {did} {where}"
