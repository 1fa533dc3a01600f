"""Whether the workers register before a replica has started. The cluster's answers are given."""

from contextlib import nullcontext

import pytest

from admission.cluster.connection import Connection
from admission.kube.review import Phase
from admission.registration.options import Options
from admission.registration.reconcile import Reconciled
from portal.clusters.models import only_cluster
from portal.registration import lapses, monitor, registering
from portal.registration.models import Registration
from portal.registration.replicas import Reporter
from portal.store.installation import installation_id
from tests.support.clusters import context

STARTS = {  # name: (by the chart, a replica has reported, whose hooks exist, the hold, the state)
    "a new installation": (True, False, None, set(), "waiting"),
    "beside another": (True, False, "theirs", {"theirs"}, "waiting"),
    "its first replica": (True, True, None, set(), "registered"),
    "every replica is down": (True, False, "ours", set(), "registered"),
    "unregistered": (True, False, None, {"all"}, "held"),
    "without the chart": (False, False, None, set(), "registered"),
}


@pytest.mark.django_db
@pytest.mark.parametrize("by_chart, reported, owner, hold, state", STARTS.values(), ids=list(STARTS))
def test_the_charts_first_hooks_wait_for_a_replica(monkeypatch, by_chart, reported, owner, hold, state):
    hooks = [(Phase.VALIDATE, "name", installation_id() if owner == "ours" else owner)] if owner else []
    monkeypatch.setenv("GATEHOUSE_WEBHOOK_WORKLOAD", "deployments/hook" if by_chart else "")
    monkeypatch.setattr(registering, "Api", nullcontext)
    monkeypatch.setattr(registering, "ca_bundle", lambda _: b"")
    monkeypatch.setattr(registering, "registered", lambda _: hooks)
    monkeypatch.setattr(lapses, "inspect", lambda *_: lapses.Found([], [], None, "all" in hold, "0#"))
    monkeypatch.setattr(registering, "held", lambda _: hold)
    monkeypatch.setattr(registering, "reconcile", lambda *_: Reconciled(held="all" in hold))
    # As an earlier installation left it.
    Registration.objects.create(cluster=only_cluster(), state="registered", release=0)
    if reported:
        Reporter(only_cluster(), "a").report(0)
    status = registering.register(context(Connection(), Options(service="gate/hook")))
    assert (status.state, monitor.probe_is_due(only_cluster())) == (state, state == "registered")
