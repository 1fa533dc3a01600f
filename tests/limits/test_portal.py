"""The limits of the portal, the API and the following of a cluster."""

import json
import threading
from contextlib import nullcontext
from datetime import timedelta
from functools import partial
from types import SimpleNamespace

import pytest
from axes.models import AccessAttempt
from click.testing import CliRunner
from django.contrib.sessions.models import Session
from django.db.models import F
from django.utils import timezone

from admission.base.errors import Invalid
from admission.base.limits import MIB
from admission.cluster.connection import Connection
from admission.documents.identity import Identity
from admission.registration.options import Options
from admission.registration.policy_kinds import document_of
from portal.cli import main, remote
from portal.cluster_policies import kyverno_comparison, polling
from portal.cluster_policies.models import Applied, Difference
from portal.cluster_policies.reading import Found, Snapshot
from portal.cluster_policies.statuses import write_statuses
from portal.clusters.models import only_cluster
from portal.jobs.models import Job
from portal.log.models import HourlyCalls
from portal.overview.figures import figures
from portal.people.access import local_access
from portal.people.tokens import make_token
from portal.store.releases import live_number
from tests.portal.api.rig import Caller
from tests.portal.cluster_policies.rig import kind_of, policy
from tests.portal.people.rig import log_in
from tests.portal.ui.rig import PLAYGROUND
from tests.support.clusters import context
from tests.support.loopback import serving
from tests.support.people import PASSWORD, user

pytestmark = pytest.mark.django_db


@pytest.fixture
def admin():
    return Caller("admin", "administrator")


@pytest.mark.parametrize("size, status", [(8 * MIB, 200), (8 * MIB + 1, 400)])
def test_form(client, size, status):
    client.force_login(user("dev", "author"))
    body = "manifest=".ljust(size, "x")
    assert client.post(PLAYGROUND, body, "application/x-www-form-urlencoded").status_code == status


def nested(levels):
    document = policy("a") | {"status": {"a": json.loads("[" * (levels - 6) + "]" * (levels - 6))}}
    return json.dumps({"files": [{"documents": [document]}]})


BODIES = {  # name: (the body for a number, the limit, the status past it, the cause)
    "size": (lambda n: '{"files": []}'.ljust(n), 32 * MIB, 413, "32 MiB"),
    "nesting": (nested, 256, 400, "256 levels"),
    "files": (lambda n: json.dumps({"files": [{}] * n}), 20_000, 400, "20000"),
}


@pytest.mark.parametrize("body, limit, status, cause", BODIES.values(), ids=list(BODIES))
def test_api_body(admin, body, limit, status, cause):
    admin("POST", "import/", body(limit))
    assert cause in admin.refusal("POST", "import/", body(limit + 1), status)[0]


@pytest.mark.parametrize(
    "query, rows", [({}, 100), ({"limit": 499}, 499), ({"limit": 500}, 500), ({"limit": 501}, 500)]
)
def test_api_page(admin, query, rows):
    cluster = only_cluster()
    Job.objects.bulk_create(Job(cluster=cluster, name="one") for _ in range(501))
    page = admin("GET", "jobs/", query)
    assert (len(page["results"]), bool(page["next"])) == (rows, True)


def test_wait_for_a_reply(monkeypatch):
    """With 0.3 s in place of the 300."""
    answer = threading.Event()

    def respond(call):
        answer.wait(60)
        call.reply(body=b"", **{"Content-Type": "application/yaml"})

    with serving(respond) as server:
        export = partial(CliRunner().invoke, main, ["export", "--server", server.url, "--token", "a"])
        with monkeypatch.context() as patch:
            patch.setattr(remote, "REPLY_SECONDS", 0.3)
            late = export()
        answer.set()
        assert (late.exit_code, "gave no reply" in late.stderr) == (2, True)
        assert (export().exit_code, remote.REPLY_SECONDS) == (0, 300)


@pytest.mark.parametrize(
    "failures, minutes, status", [(4, 0, 302), (5, 0, 429), (5, 14.5, 429), (5, 15, 302)]
)
def test_failed_logins(failures, minutes, status):
    user("dev", "viewer")
    for _ in range(failures):
        log_in("dev", "wrong")
    AccessAttempt.objects.update(attempt_time=timezone.now() - timedelta(minutes=minutes))
    assert log_in("dev") == status


@pytest.mark.parametrize("minutes, status", [(719, 200), (720, 302)])
def test_session(client, minutes, status):
    user("dev", "viewer")
    client.post("/admin/login/", {"username": "dev", "password": PASSWORD})
    Session.objects.update(expire_date=F("expire_date") - timedelta(minutes=minutes))
    assert client.get("/admin/").status_code == status


def test_token():
    make = partial(make_token, user("dev", "viewer"), by=local_access())
    token, _ = make("longest", days=366)
    assert token.expires_at - token.created_at == timedelta(days=366)
    with pytest.raises(Invalid, match="366 days"):
        make("longer", days=367)


@pytest.mark.parametrize("calls, step", [(20_000, timedelta(minutes=1)), (20_001, timedelta(hours=1))])
def test_overview(log, calls, step):
    log.add()
    log.flush()
    HourlyCalls.objects.update(count=calls, hour=timezone.now())
    assert figures([only_cluster()], local_access(), "hour").step == step


def snapshot_of(*names):
    snapshot = Snapshot()
    for name in names:
        obj = policy(name)
        obj["metadata"] |= {"generation": 1, "resourceVersion": "1"}
        kind = kind_of(obj)
        snapshot.objects[Identity(kind.group, kind.kind, "", name)] = Found(kind, obj, document_of(obj), True)
    return snapshot


@pytest.mark.parametrize("seconds, published", [(19.9, 0), (20, 1)])
def test_wait_for_rest(monkeypatch, seconds, published):
    looks, start = iter([snapshot_of("a"), snapshot_of("a", "b")]), timezone.now()
    monkeypatch.setattr(polling, "Api", lambda connection: nullcontext())
    monkeypatch.setattr(polling, "read_cluster", lambda *_: next(looks))
    monkeypatch.setattr(polling, "definition_uid", lambda *_: "unchanged")
    for now in (start, start + timedelta(seconds=seconds)):
        monkeypatch.setattr(polling, "timezone", SimpleNamespace(now=lambda now=now: now))
        assert (
            polling.follow(context(Connection(), Options(cluster_policies=True, shadow=True))).trouble == ""
        )
    assert (live_number(only_cluster()) or 0) == published


@pytest.mark.parametrize("count", [99, 100, 101])
def test_statuses(count):
    snapshot, written = snapshot_of(*(f"p{n}" for n in range(count))), []
    rows = (
        Applied(cluster=only_cluster(), group=one.group, kind=one.kind, name=one.name, state="Invalid")
        for one in snapshot.objects
    )
    Applied.objects.bulk_create(rows)
    write_statuses(
        only_cluster(), SimpleNamespace(call=lambda _, path, *rest, **options: written.append(path)), snapshot
    )
    assert len(written) == min(count, 100)


@pytest.mark.parametrize("count", [5000, 5001])
def test_differences(monkeypatch, count):
    keys = (kyverno_comparison.Key("policy", "rule", "", "Pod", "shop", f"web-{n}") for n in range(count))
    monkeypatch.setattr(kyverno_comparison, "_reported", lambda api: ((key, "fail") for key in keys))
    monkeypatch.setattr(kyverno_comparison, "compare_audits", lambda *_: kyverno_comparison.Tally())
    assert (kyverno_comparison.compare(only_cluster(), None).differed, Difference.objects.count()) == (
        count,
        5000,
    )
