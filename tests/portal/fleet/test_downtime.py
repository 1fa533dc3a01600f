"""A cluster whose agent has not been running."""

from datetime import timedelta

from django.utils import timezone

from portal.fleet.membership import add_cluster
from portal.log.models import Gap
from portal.registration.models import Registration, Replica
from tests.portal.store.rig import ADMIN


def test_a_time_with_no_replica_is_a_gap(new_replica):
    cluster, token = add_cluster("prod", by=ADMIN)
    new_replica(token).step().contact.leave()
    Replica.objects.update(seen_at=(then := timezone.now() - timedelta(hours=1)))
    Registration.objects.create(cluster=cluster, state="registered", release=0, intact_at=then)
    new_replica(token).step()
    assert list(Gap.objects.values_list("cluster", "reason", "first")) == [(cluster.pk, Gap.STOPPED, then)]
