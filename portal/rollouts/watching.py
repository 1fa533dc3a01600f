"""One look at a cluster whose stage soaks: halt the roll-out, take the stage back, or let it pass."""

from collections.abc import Callable

from django.utils import timezone

from admission.base.wording import count
from admission.spool.settings import MaskSettings
from portal.clusters.models import Cluster
from portal.jobs.models import Job
from portal.jobs.starting import start_job
from portal.registration.silences import running
from portal.rollouts.judging import Judge, Judged
from portal.rollouts.status import refusal_in, soak_time, soaking, waits_for
from portal.store import rollouts
from portal.store.installation import writing
from portal.store.models import Rollout, Surprise, Visit

FORECAST_JOB = "rollout-forecast"
_EVERY_SECONDS = {Rollout.State.SOAKING.value: 3, Rollout.State.HALTED.value: 10}

State = Rollout.State


def watched(cluster: Cluster) -> Visit | None:
    """A halted stage keeps the release, so it is still watched for errors."""
    visits = Visit.objects.filter(cluster=cluster, rollout__state__in=(State.SOAKING, State.HALTED))
    visit = visits.exclude(release=None).select_related("rollout", "cluster").first()
    return visit if visit and visit.stage == visit.rollout.stage and not visit.cluster.removed_at else None


def seconds_between_looks(cluster: Cluster) -> float | None:
    visit = watched(cluster)
    return _EVERY_SECONDS[visit.rollout.state] if visit else None


def watch(
    cluster: Cluster, masks: MaskSettings, alive: Callable[[], None] = lambda: None, *, patient: bool = False
) -> None:
    """It leaves a long forecast to a slow job, which is `patient`."""
    if (visit := watched(cluster)) is None:
        return
    before = _progress(visit)
    judged = (
        Judge(visit, masks, alive, patient=patient).run() if visit.differs else None
    )  # before the lock, as it takes time
    with writing():
        now = watched(cluster)
        if now is None or now != visit:
            return
        visit.forecast |= now.forecast
        if now.rollout.release != visit.rollout.release or _progress(now) != before:
            visit.save(update_fields=("forecast",))  # another look has come first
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
    return visit.judged_until, visit.held_at, visit.surprises.count()


def _keep(visit: Visit, judged: Judged) -> None:
    visit.judged_until = judged.until
    visit.requests += judged.requests
    visit.telling += judged.telling
    held = [replica.release for replica in running(visit.cluster) if not replica.is_silent]
    if not visit.held_at and held and min(held) >= (visit.release or 0):
        visit.held_at = timezone.now()
    visit.save()
    Surprise.objects.bulk_create(judged.surprises)
    under_way = Job.objects.filter(cluster=visit.cluster, name=FORECAST_JOB, state=Job.State.RUNNING)
    if judged.lacks_forecast and not under_way.exists():
        start_job(FORECAST_JOB, cluster=visit.cluster, slow=True)


def _has_soaked(visit: Visit) -> bool:
    """It spares most looks the questions about every other cluster."""
    soak = soak_time()
    return bool(soak and visit.held_at and visit.judged_until and visit.judged_until >= visit.held_at + soak)


def _first(surprises: list[Surprise], did: str) -> str:
    first = surprises[0]
    where = f"in the namespace {first.namespace}" if first.namespace else "outside any namespace"
    return f"The rule {first.rule} {did} {where}"
