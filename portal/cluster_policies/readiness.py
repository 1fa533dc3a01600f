"""Steps leave audit only once they pass the checks of publishing, at the end of shadow mode or later."""

import logging
from dataclasses import replace

from admission.engine.reply import one_line
from portal.cluster_policies.models import Unready
from portal.clusters.context import ClusterContext
from portal.clusters.holds import Holds
from portal.clusters.models import Cluster
from portal.people.access import Access
from portal.store.contents import Contents
from portal.store.enforcement_checks import Fault, faults_of
from portal.store.going_live import make_release
from portal.store.installation import writing
from portal.store.models import Release
from portal.store.releases import current_holds, live_contents, live_number

WORKER = Access("the checks of publishing")

log = logging.getLogger(__name__)


def is_due(cluster: Cluster) -> bool:
    holds = current_holds(cluster)
    return holds.shadow or bool(holds.held_back) or Unready.objects.filter(cluster=cluster).exists()


def recheck(context: ClusterContext) -> None:
    """Lets go of the held steps that pass. In shadow mode it only notes what would be held."""
    cluster = context.cluster
    number, live = live_number(cluster), live_contents(cluster)
    freed, faults = as_far_as_ready(context, live)  # before the lock, as the cluster may be slow
    with writing():
        if live_number(cluster) != number:
            return
        note_faults(cluster, faults)
        if not live.holds.shadow and freed.holds != live.holds:
            passed = ", ".join(sorted(live.holds.held_back - freed.holds.held_back))
            make_release(
                cluster, freed, WORKER, Release.Route.RESUMED, note=f"No longer held in audit: {passed}."
            )


def as_far_as_ready(context: ClusterContext, live: Contents) -> tuple[Contents, list[Fault]]:
    """The contents out of shadow mode, with only those steps held back that have a fault."""
    holds = Holds(live.holds.lowered)
    faults = faults_of(context, replace(live, holds=holds))
    return replace(live, holds=holds.holding_back(key for f in faults for key in f.keys)), faults


def note_faults(cluster: Cluster, faults: list[Fault]) -> None:
    rows = [(f.document.full if f.document else "", one_line(text)) for f in faults for text in f.messages]
    if rows == list(Unready.objects.filter(cluster=cluster).values_list("document", "message")):
        return
    for _, message in rows:
        log.warning("A step fails the checks of publishing, so it stays in audit: %s", message)
    Unready.objects.filter(cluster=cluster).delete()
    Unready.objects.bulk_create(
        Unready(cluster=cluster, document=document, message=message) for document, message in rows
    )
