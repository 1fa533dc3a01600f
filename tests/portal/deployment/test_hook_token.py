"""When the token in the hooks' paths is replaced, and how a webhook comes to know it."""

from dataclasses import replace
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from admission.base.data_folder import DataDir
from admission.base.limits import Deadline
from admission.cluster.hook_token import token_after
from admission.engine.release import Release
from admission.kube.review import Phase
from admission.registration import names
from admission.registration.addresses import registered_tokens
from admission.registration.configurations import Registrant
from admission.registration.options import Options
from admission.registration.reconcile import reconcile
from admission.webhook import callers
from admission.webhook.callers import Callers
from admission.webhook.token_files import note_failed_calls
from portal.clusters.models import only_cluster
from portal.deployment.models import HookToken
from portal.registration.hook_tokens import TokenRelay, note_registered, token_to_register
from portal.registration.models import Monitor, Registration, Replica

pytestmark = pytest.mark.django_db

SERVICE = Options(service="gate/hook")
STRANGER = "192.0.2.77"


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setattr(callers, "SPACING_SECONDS", 0)
    monkeypatch.setattr(callers, "GRACE_SECONDS", 0)
    DataDir(tmp_path).run.mkdir()
    return DataDir(tmp_path)


def registered(options=SERVICE):
    note_registered(only_cluster(), token := token_to_register(only_cluster(), options))
    return token


def let_pass(**time):
    HookToken.objects.update(**{name: F(name) - timedelta(**time) for name in ("made_at", "failed_at")})


def start_a_worker(data):
    note_failed_calls(data)
    TokenRelay(only_cluster(), data).step()


def go_silent(_):
    Replica.objects.create(
        cluster=only_cluster(), name="a", release=1, seen_at=timezone.now() - timedelta(seconds=20)
    )


SIGNS = {
    "a new worker": start_a_worker,
    "a lost probe": lambda _: Monitor.objects.create(cluster=only_cluster(), misses=1),
    "a silent replica": go_silent,
}


@pytest.mark.parametrize("sign", SIGNS.values(), ids=list(SIGNS))
def test_it_is_replaced_once_calls_have_stopped_failing(data, sign):
    first = registered()
    sign(data)
    assert registered() == first
    Monitor.objects.all().delete(), Replica.objects.all().delete()
    let_pass(seconds=11)
    second = registered()
    let_pass(minutes=30)
    assert first != second == registered()


@pytest.mark.parametrize("minutes, stays", [(59, True), (61, False), (-5, False)])
def test_it_lasts_an_hour(minutes, stays):
    first = registered()
    let_pass(minutes=minutes)
    assert (registered() == first) is stays


def test_a_webhook_with_no_cluster_follows_its_relay_through_a_replacement(data):
    webhook, relay, first = (
        Callers(data, 8443, Options(), None),
        TokenRelay(only_cluster(), data),
        registered(),
    )
    relay.step()
    let_pass(hours=2)
    second = token_to_register(only_cluster(), SERVICE)
    assert webhook.admits(second, STRANGER)  # before the relay has run
    let_pass(hours=2)
    assert token_to_register(only_cluster(), SERVICE) == second  # while the cluster cannot be written
    relay.step(), webhook.look()
    assert webhook.admits(first, STRANGER)
    note_registered(only_cluster(), second), relay.step(), webhook.look()
    assert [webhook.admits(token, "127.0.0.1") for token in (first, second, "")] == [False, True, False]


def test_it_knows_the_tokens_that_are_made_while_its_relay_is_away(data):
    webhook, relay, tokens = (
        Callers(data, 8443, Options(), None),
        TokenRelay(only_cluster(), data),
        [registered()],
    )
    relay.step()
    for _ in range(4):
        let_pass(hours=2)
        tokens.append(registered())
        assert webhook.admits(tokens[-1], STRANGER)
    forged = token_after(tokens[-1], "another key")
    assert (len(set(tokens)), webhook.admits(forged, STRANGER)) == (5, False)
    relay.step(), webhook.look()
    assert [webhook.admits(token, STRANGER) for token in tokens] == [False, False, False, False, True]


def test_a_lost_database_does_not_shut_the_apiserver_out(data):
    token = registered()
    TokenRelay(only_cluster(), data).step()
    HookToken.objects.all().delete()
    TokenRelay(only_cluster(), data).step()
    assert Callers(data, 8443, Options(), None).admits(token, STRANGER)


def test_hooks_with_no_token_are_answered_only_while_they_are_registered(data, plane, api):
    registrant = Registrant("abc", SERVICE, b"CA")
    reconcile(api, Release(), registrant)
    [token] = registered_tokens(api, SERVICE, Deadline())
    assert reconcile(api, Release(), registrant).written == []
    path = names.path(Phase.MUTATE, names.configuration("abc", names.VERIFY))
    bare = [{"op": "replace", "path": "/webhooks/0/clientConfig/service/path", "value": "/verify"}]
    assert plane.request("PATCH", path, bare, content_type="application/json-patch+json").status == 200
    webhook, other = (Callers(data, 8443, o, api) for o in (SERVICE, Options(service="gate/other")))
    assert (webhook.admits("", STRANGER), other.admits("", STRANGER)) == (True, False)
    reconcile(api, Release(), replace(registrant, token=token))
    webhook.look()
    assert (webhook.admits("", STRANGER), webhook.admits(token, STRANGER)) == (False, True)


def test_and_likewise_by_the_relays_word(data):
    Registration.objects.create(cluster=only_cluster(), state="registered", release=3)
    webhook = Callers(data, 8443, Options(), None)
    TokenRelay(only_cluster(), data).step()
    assert webhook.admits("", STRANGER)
    registered(), TokenRelay(only_cluster(), data).step(), webhook.look()
    assert not webhook.admits("", STRANGER)


@pytest.mark.parametrize(
    "options, trusted",
    [
        (Options(), True),
        (Options(url="https://127.0.0.1:8443"), True),
        (Options(url="https://192.0.2.77:8443"), False),
        (Options(url="https://proxy.example/gatehouse"), False),
        (Options(service="gate/hook:8443"), False),
    ],
)
def test_loopback_needs_no_token_unless_a_proxy_may_stand_in_front(data, options, trusted):
    webhook = Callers(data, 8443, options, None)
    assert (webhook.admits("", "127.0.0.1"), webhook.admits("", STRANGER)) == (trusted, False)
