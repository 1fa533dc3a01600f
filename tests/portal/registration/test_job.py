"""The job: which release it registers, and the status that it keeps."""

from datetime import timedelta

import pytest
from django.utils import timezone

from admission.cluster.connection import Connection
from admission.kube.review import Phase
from admission.registration import names
from admission.registration.options import Options
from admission.registration.removal import registered
from portal.clusters.models import only_cluster
from portal.log.models import Gap
from portal.people.access import local_access
from portal.registration import monitor, registering
from portal.registration.models import Monitor, Replica
from portal.registration.replicas import Reporter, in_force
from portal.store.importing import Request, import_documents
from portal.store.installation import installation_id
from portal.store.models import Release
from tests.support.clusters import context
from tests.support.engine import chain, documents

pytestmark = pytest.mark.django_db


def publish(*plugins):
    request = Request(None, False, True, "", False)
    import_documents(
        context(), documents(chain(*({"plugin": name} for name in plugins))), request, local_access()
    )


@pytest.fixture
def ca(tmp_path, monkeypatch, plane):
    monkeypatch.setenv("GATEHOUSE_DATA_DIR", str(tmp_path))
    (tmp_path / "tls").mkdir()
    (tmp_path / "tls" / "ca.crt").write_bytes((plane.folder / "tls.crt").read_bytes())
    return tmp_path / "tls" / "ca.crt"


@pytest.fixture
def run(plane, ca, monkeypatch):
    monkeypatch.setattr(registering, "PATIENCE_SECONDS", 0)

    def once():
        status = registering.register(context(Connection(plane.kubeconfig), Options(service="gate/hook")))
        stored = plane.request("GET", names.path(Phase.VALIDATE, names.configuration(installation_id()))).body
        rules = [rule for hook in stored.get("webhooks", ()) for rule in hook["rules"]]
        return status.state, status.release, {name for rule in rules for name in rule["resources"]}

    return once


def test_rules_wait_for_the_last_replica_and_never_go_back(run):
    first, second = Reporter(only_cluster(), "a"), Reporter(only_cluster(), "b")
    publish("DenyIngresses")
    first.report(1), second.report(0)
    assert run() == ("waiting", 0, set())
    second.report(1)
    assert run() == ("registered", 1, {"ingresses"})
    Reporter(only_cluster(), "on an old copy").report(0)
    assert run() == ("registered", 1, {"ingresses"})


def test_the_charts_id_lasts_when_a_later_rendering_gives_none(run, monkeypatch, api):
    for given in ("chart", ""):
        monkeypatch.setenv("GATEHOUSE_INSTALLATION_ID", given)
        assert run()[0] == "registered"
    assert {owner for _, _, owner in registered(api)} == {"chart"}


def test_a_silent_replica_stops_counting():
    publish("DenyIngresses")
    Reporter(only_cluster(), "a").report(0)
    Replica.objects.update(seen_at=timezone.now() - timedelta(seconds=16))
    Release.objects.update(created_at=timezone.now() + timedelta(seconds=10))
    assert in_force(only_cluster()) == 0
    Release.objects.update(created_at=timezone.now() + timedelta(hours=1))  # the clock was set back since
    assert in_force(only_cluster()) == 1
    Release.objects.update(created_at=timezone.now() - timedelta(seconds=3))
    assert in_force(only_cluster()) == 1


def test_a_failure_changes_nothing_and_shows_in_the_portal(run, ca, admin_client):
    publish("DenyIngresses")
    Reporter(only_cluster(), "a").report(1)
    run()
    ca.write_text("junk")
    assert run() == ("failed", 1, {"ingresses"})
    assert "ca.crt holds no PEM certificate" in admin_client.get("/admin/registration/registration/").text


def test_two_lost_probes_raise_the_alarm(run, plane, admin_client):
    def alarm():
        monitor.probe(context(Connection(plane.kubeconfig), Options()))
        shown = "The apiserver does not reach the webhook" in admin_client.get("/admin/").text
        return shown, 'gatehouse_alarm{alarm="not_called"} 1.0' in admin_client.get("/metrics").text

    assert not monitor.probe_is_due(only_cluster())
    run()  # no Service is behind the registration
    assert monitor.probe_is_due(only_cluster())
    assert [alarm(), alarm()] == [(False, False), (True, True)]
    assert list(Gap.objects.values_list("reason", "ongoing")) == [("not_called", True)]
    Monitor.objects.update(misses=0)
    assert not monitor.probe_is_due(only_cluster())
    Monitor.objects.update(probed_at=timezone.now() - 2 * monitor.QUIET)
    assert monitor.probe_is_due(only_cluster())
