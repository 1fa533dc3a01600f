"""A database belongs to one cluster, or two would enforce each other's policies."""

import logging
import time

from django.db import transaction

from admission.base.errors import PolicyError
from admission.base.expiring_cache import ExpiringCache
from admission.cluster.connection import Connection
from admission.cluster.identity import ClusterIdentity, Unidentified, identify
from portal.config import config
from portal.people.access import Access
from portal.people.changes import record
from portal.registration import lapses
from portal.registration.models import Home, Monitor, Registration

FRESH_SECONDS = 10
"""A cluster may be rebuilt at the same address."""
RETRY_SECONDS = 1

log = logging.getLogger(__name__)

_answers = ExpiringCache[ClusterIdentity | Unidentified](size=16)


class OtherCluster(PolicyError):
    def __init__(self, home: Home, given: ClusterIdentity) -> None:
        super().__init__(
            f"the database belongs to another cluster: its kube-system has the uid {home.uid} "
            f"(at {home.address}), and this one's has {given.uid} (at {given.address})",
            fix="give each cluster a database of its own; if this cluster replaces that one, stop Gatehouse "
            f"there and start it here with --move-from {home.uid}",
        )
        self.given = given


def home_uid() -> str:
    return Home.objects.values_list("uid", flat=True).first() or ""


def check_home(connection: Connection, *, claim: bool = False) -> None:
    """Raises OtherCluster or Unidentified. With `claim`, a database that has no cluster becomes this one's.

    Only what registers may claim, or one command with the wrong kubeconfig would lock the servers out.
    """
    if not connection.has_cluster or ((home := Home.objects.first()) is None and not claim):
        return
    given = _identity(connection)
    home = home or Home.objects.get_or_create(given._asdict(), pk=1)[0]
    if home.uid == given.uid:
        return
    if config.installation.move_from != home.uid:
        raise OtherCluster(home, given)
    _move(home, given)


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
def _move(home: Home, given: ClusterIdentity) -> None:
    if Home.objects.filter(uid=home.uid).update(**given._asdict()):
        lapses.note_move(Registration.objects.first())
        Registration.objects.all().delete()
        Monitor.objects.all().delete()
        before = {"uid": home.uid, "address": home.address}
        record(Access("the server's flags"), "moved", "installation", given.address, before, given._asdict())
        log.warning("The database has moved from the cluster %s to %s", home.uid, given.uid)
