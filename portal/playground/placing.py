"""In which cluster a case is tried."""

from collections.abc import Iterable

from portal.clusters.models import Cluster
from portal.log.models import Decision
from portal.log.search import decision_id
from portal.people.access import Access
from portal.people.clusters import choose_cluster
from portal.store.models import Revision


def cluster_to_try_in(access: Access, name: str, decision: str) -> Cluster:
    """The one that is named or, without one, that which made the decision."""
    if decision and not name:
        made = access.narrow(Decision.objects.filter(pk=decision_id(decision)))
        name = made.values_list("cluster__name", flat=True).first() or ""
    return choose_cluster(access, name)


def drafts_for(cluster: Cluster, drafts: Iterable[Revision]) -> list[Revision]:
    """Another cluster's own documents never act in this one."""
    return [draft for draft in drafts if draft.entry.cluster_id in (None, cluster.pk)]
