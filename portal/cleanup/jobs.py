"""What the jobs do: run the policies that are due, delete what has expired, and prune the record."""

import pkgutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime, timedelta

from admission.base.errors import LookupFailed
from admission.cluster.live import LiveCluster, open_cluster
from admission.engine.step import Step
from admission.releases.families import FAMILIES
from admission.spool.redaction import Redactor
from admission.spool.settings import MaskSettings
from portal.cleanup import schedules
from portal.cleanup.candidates import WithClock
from portal.cleanup.clock import CarefulClock
from portal.cleanup.deleting import Deleter
from portal.cleanup.models import Cleanup, Deletion
from portal.cleanup.running import Run
from portal.clusters.context import ClusterContext
from portal.clusters.models import Cluster
from portal.config.sections import CleanupSettings
from portal.jobs.clock import settled_now
from portal.jobs.handlers import JobFailed
from portal.store.releases import live_release


@contextmanager
def connected(context: ClusterContext) -> Iterator[LiveCluster]:
    with closing(open_cluster(context.connection)) as live:
        if not isinstance(live, LiveCluster):
            raise JobFailed("there is no cluster; give --kubeconfig or --in-cluster")
        yield live


def run_due(
    context: ClusterContext, settings: CleanupSettings, masks: MaskSettings, alive: Callable[[], None]
) -> int:
    """A slice of each. Gives the number of objects that it has deleted."""
    cluster = context.cluster
    schedules.pull_back(cluster)
    with connected(context) as live:
        clock = CarefulClock(live.api)
        # The rows come first: if a release is published in between, their digests no longer fit.
        rows = list(schedules.due(cluster, clock.now()))
        steps = schedules.deleting_steps(live_release(cluster))
        deleter = Deleter(context, live.api, WithClock(live, clock), Redactor(masks), settings.delete_rate)
        return _advance([Run(r, steps[r.policy], deleter, clock, alive) for r in rows if r.policy in steps])


def expires(context: ClusterContext, settings: CleanupSettings) -> bool:
    return bool(settings.ttl_kind) and context.options.follows and context.connection.has_cluster


def run_expiry(
    context: ClusterContext, settings: CleanupSettings, masks: MaskSettings, alive: Callable[[], None]
) -> int:
    if not expires(context, settings):
        schedules.forget(Cleanup.objects.filter(cluster=context.cluster, by_label=True))
        return 0
    steps = (pkgutil.resolve_name(family.expiry)(settings.ttl_kind) for family in FAMILIES if family.expiry)
    with connected(context) as live:
        clock = CarefulClock(live.api)
        deleter = Deleter(context, live.api, WithClock(live, clock), Redactor(masks), settings.delete_rate)
        return _advance([Run(_row_of(context.cluster, s, clock), (s,), deleter, clock, alive) for s in steps])


def oldest_deletion(cluster: Cluster) -> datetime | None:
    return Deletion.objects.filter(cluster=cluster).order_by("id").values_list("at", flat=True).first()


def prune(cluster: Cluster, keep: timedelta) -> int:
    on_record = Deletion.objects.filter(cluster=cluster).exclude(state__in=schedules.OF_LAST_RUN)
    return on_record.filter(at__lt=settled_now() - keep).delete()[0]


def _row_of(cluster: Cluster, step: Step, clock: CarefulClock) -> Cleanup:
    now, schedule = clock.now(), schedules.deleting_of((step,)).schedule
    first = {"schedule": schedule, "since": now, "due_at": now}
    return Cleanup.objects.get_or_create(first, cluster=cluster, policy=step.name, by_label=True)[0]


def _advance(runs: list[Run]) -> int:
    """One that cannot go on holds up no other, and goes on where it was when the job is tried again."""
    deleted, failures = 0, []
    for run in runs:
        try:
            deleted += run.advance()
        except LookupFailed as error:
            Cleanup.objects.filter(pk=run.row.pk).update(error=str(error))
            failures.append(f"{run.row.policy}: {error}")
    if failures:
        raise JobFailed("; ".join(failures))
    return deleted
