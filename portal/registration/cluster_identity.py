"""A database belongs to one cluster, or two would enforce each other's policies."""

import logging
import time

from django.db import transaction

from admission.base.errors import PolicyError
from admission.base.expiring_cache import ExpiringCache
from admission.cluster.connection import Connection
from admission.cluster.identity import ClusterIdentity, Unidentified, identify
from portal.clusters.context import ClusterContext
from portal.clusters.models import Cluster
from portal.people.access import Access
from portal.people.changes import record
from portal.registration import lapses
from portal.registration.models import Monitor, Registration

FRESH_SECONDS = 10
"""A cluster may be rebuilt at the same address."""
RETRY_SECONDS = 1

log = logging.getLogger(__name__)

_answers = ExpiringCache[ClusterIdentity | Unidentified](size=16)


class OtherCluster(PolicyError):
    def __init__(self, home: ClusterIdentity, given: ClusterIdentity) -> None:
        super().__init__(
            f"the database belongs to another cluster: its kube-system has the uid {home.uid} "
            f"(at {home.address}), and this one's has {given.uid} (at {given.address})",
            fix="give each cluster a database of its own; if this cluster replaces that one, stop Gatehouse "
            f"there and start it here with --move-from {home.uid}",
        )
        self.given = given


def home_uid(cluster: Cluster) -> str:
    return _home(cluster).uid


def check_home(context: ClusterContext, *, claim: bool = False) -> None:
    """Raises OtherCluster or Unidentified. With `claim`, a cluster with no uid takes the connected one's.

    Only what registers may claim, or one command with the wrong kubeconfig would lock the servers out.
    """
    cluster, connection = context.cluster, context.connection
    if not connection.has_cluster or not ((home := _home(cluster)).uid or claim):
        return
    given = _identity(connection)
    if not home.uid:
        Cluster.objects.filter(pk=cluster.pk, uid="").update(**given._asdict())
        home = _home(cluster)  # another may have come first
    if home.uid == given.uid:
        return
    if context.move_from != home.uid:
        raise OtherCluster(home, given)
    _move(cluster, home, given)


def _home(cluster: Cluster) -> ClusterIdentity:
    return ClusterIdentity(*Cluster.objects.values_list(*ClusterIdentity._fields).get(pk=cluster.pk))


def _identity(connection: Connection) -> ClusterIdentity:
    if (answer := _answers.get(connection)) is None:
        try:
            answer, seconds = identify(connection), FRESH_SECONDS
        except Unidentified as error:
            answer, seconds = error, RETRY_SECONDS
        _answers.keep(connection, answer, until=time.monotonic() + seconds)
    if isinstance(answer, Unidentified):
        raise Unidentified(str(answer))
    return answer


@transaction.atomic
def _move(cluster: Cluster, home: ClusterIdentity, given: ClusterIdentity) -> None:
    if Cluster.objects.filter(pk=cluster.pk, uid=home.uid).update(**given._asdict()):
        lapses.note_move(cluster, Registration.objects.filter(cluster=cluster).first())
        Registration.objects.filter(cluster=cluster).delete()
        Monitor.objects.filter(cluster=cluster).delete()
        before = {"uid": home.uid, "address": home.address}
        record(Access("the server's flags"), "moved", "installation", given.address, before, given._asdict())
        log.warning("The database has moved from the cluster %s to %s", home.uid, given.uid)
