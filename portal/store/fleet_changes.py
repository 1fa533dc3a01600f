"""What becomes of releases and documents when a cluster joins, changes or leaves."""

from collections.abc import Mapping

from portal.clusters.holds import Holds
from portal.clusters.models import Cluster
from portal.people.access import Access
from portal.people.changes import record
from portal.people.models import Role
from portal.store.approvals import void
from portal.store.delivery import Delivery
from portal.store.installation import writing
from portal.store.models import Approval, Entry
from portal.store.releases import open_rollout, shared_number


def cluster_added(cluster: Cluster, *, by: Access) -> None:
    """For a new or revived row. It gets the last release that reached every cluster. Raises Invalid."""
    with writing():
        # A pin is one cluster's own from now on, so what it has kept waiting for all is drafts again.
        Entry.objects.filter(cluster=None).exclude(waiting=None).update(waiting=None)
        rollout = open_rollout()
        Delivery(by).deliver(cluster, rollout.previous if rollout else shared_number())
    cluster.refresh_from_db()


def cluster_removed(cluster: Cluster, *, by: Access) -> None:
    """Its own documents stay stored, and are in force again if it comes back. Its holds end."""
    with writing():
        void(
            Approval.objects.filter(revisions__entry__cluster=cluster).distinct(),
            f"{cluster} was removed",
            by=by,
        )
        Entry.objects.filter(cluster=cluster).update(waiting=None)
        Cluster.objects.filter(pk=cluster.pk).update(pinned_by="", **Cluster.columns_of(Holds()))


def change_cluster(
    cluster: Cluster, *, labels: Mapping[str, str] | None = None, stage: int | None = None, by: Access
) -> None:
    """New labels select anew at once, from the release that it has. A new stage counts from the next opening.

    Raises Invalid, and then changes nothing.
    """
    by.require(Role.ADMINISTRATOR, "change a cluster")
    with writing():
        cluster.refresh_from_db()
        before = {"labels": cluster.labels, "stage": cluster.stage}
        cluster.labels = cluster.labels if labels is None else dict(labels)
        cluster.stage = cluster.stage if stage is None else stage
        if (after := {"labels": cluster.labels, "stage": cluster.stage}) == before:
            return
        cluster.save(update_fields=("labels", "stage"))
        record(by, "changed", "cluster", cluster.name, before, after)
        if cluster.labels != before["labels"]:
            Delivery(by).deliver(cluster, cluster.shared_number)
    cluster.refresh_from_db()
