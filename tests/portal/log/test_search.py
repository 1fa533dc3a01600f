"""The search, through the command and the admin."""

import csv
import html
import io
import re
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner
from django.contrib.auth.models import User
from django.utils import timezone

from admission.engine.reply import denial_message
from admission.kube.review import Phase
from admission.rule import PASS, Mode, Violation, failed
from portal.cli import main
from portal.cli.commands import decisions as command_module
from portal.clusters.models import only_cluster
from portal.log import search
from portal.log.models import Decision, Gap
from portal.log.search import SearchForm
from portal.log_display import export
from portal.people.models import Profile, Role
from portal.ui import decisions as admin
from tests.portal.log.rig import changed, refuse_bad, release, step
from tests.support.engine import pod

LIST = "/admin/log/decision/"
NASTY = "<script>alert(1)</script>"


@pytest.fixture
def filled(log):
    def at(hours):
        return timezone.now() - timedelta(hours=hours)

    label = step("label", lambda review, _: changed(review, ("metadata", "labels", "a"), "b"), Phase.MUTATE)
    log.add(pod("ancient"), at=datetime(2024, 3, 1, 12, tzinfo=UTC))
    log.add(pod("web-1", "a"), at=at(7), userInfo={"username": "dev"}, operation="DELETE")
    log.add(pod("bad", "a"), at=at(6))
    log.add(pod("", generateName="web-"), release(label, number=2), Phase.MUTATE, at=at(5))
    log.add(pod("bad-warned"), release(step("soft", refuse_bad, mode=Mode.WARN)), at=at(4))
    log.add(pod("bad-audited"), release(step("soft", refuse_bad, mode=Mode.AUDIT)), at=at(3))
    log.add(pod("crash") | {"kind": "Service"}, release(step("broken", lambda *_: 1 / 0)), at=at(1))
    log.flush()
    return log


@pytest.fixture
def decisions(monkeypatch, tmp_path):
    monkeypatch.setattr(command_module, "open_store", lambda: None)
    monkeypatch.setenv("GATEHOUSE_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("GATEHOUSE_NAMESPACE", "gatehouse")
    return lambda *flags: CliRunner().invoke(main, ["decisions", *flags])


def table(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def listed(response):
    return [decision.name for decision in response.context["decisions"]]


FILTERS = [
    ({}, ["ancient", "web-1", "bad", "", "bad-warned", "bad-audited", "crash"]),
    ({"since": "3h30m"}, ["bad-audited", "crash"]),
    ({"since": "1d", "until": "390m"}, ["web-1"]),
    ({"since": "2024-03-01T12:00", "until": "2024-03-02"}, ["ancient"]),
    ({"until": "2024-03-01T13:00:00+01:00"}, []),
    ({"since": "0001-01-01", "namespace": "a"}, ["web-1", "bad"]),
    ({"kind": "Service"}, ["crash"]),
    ({"name": "bad"}, ["bad"]),
    ({"name": "web-*"}, ["web-1", ""]),
    ({"name": "%*"}, []),
    ({"name": "WEB-*"}, []),
    ({"name": "web-"}, []),
    ({"name": "*", "kind": "Service"}, ["crash"]),
    ({"name": "bad*"}, ["bad", "bad-warned", "bad-audited"]),
    ({"name": "bad*", "since": "5h", "until": "210m"}, ["bad-warned"]),
    ({"name": "bad*", "policy": "soft"}, ["bad-warned", "bad-audited"]),
    ({"name": "a*", "phase": "validate"}, ["ancient"]),
    ({"user": "dev"}, ["web-1"]),
    ({"policy": "soft"}, ["bad-warned", "bad-audited"]),
    ({"policy": "soft", "since": "210m"}, ["bad-audited"]),
    ({"policy": "soft", "phase": "validate"}, ["bad-warned", "bad-audited"]),
    ({"policy": "soft", "phase": "validate", "since": "210m"}, ["bad-audited"]),
    ({"policy": "soft", "phase": "validate", "until": "210m"}, ["bad-warned"]),
    ({"policy": "label"}, [""]),
    ({"policy": "label", "phase": "validate"}, []),
    ({"result": "allowed", "namespace": "a"}, ["web-1"]),
    ({"result": "denied"}, ["bad", "crash"]),
    ({"result": "patched"}, [""]),
    ({"result": "warned"}, ["bad-warned"]),
    ({"result": "audited"}, ["bad-audited"]),
    ({"result": "error"}, ["crash"]),
    ({"release": "2"}, [""]),
    ({"release": "0"}, []),
    ({"phase": "mutate"}, [""]),
    ({"operation": "DELETE"}, ["web-1"]),
]


@pytest.mark.parametrize("few", [search.FEW, 0], ids=["a small log", "as in a large log"])
def test_filters(filled, decisions, admin_client, monkeypatch, few):
    monkeypatch.setattr(search, "FEW", few)
    monkeypatch.setattr(search, "NEARBY_PAGES", 2)
    monkeypatch.setattr(export, "_PAGE", 1)
    for filters, names in FILTERS:
        printed = decisions("--format=csv", *(f"--{name}={value}" for name, value in filters.items()))
        assert [row["name"] for row in table(printed.stdout)] == names, filters
        assert listed(admin_client.get(LIST, filters)) == names[::-1], filters
    assert set(command_module.FILTERS) == set(SearchForm.base_fields)


INDEXES = {  # filter: (a value, its index)
    **{name: ("1", f"decisions_{name}") for name in ("namespace", "kind", "user", "release")},
    "name": ("web", "decisions_known_name"),
    "policy": ("soft", "mentions_step"),
    "result": ("denied", "decisions_denied"),
    "phase": ("mutate", "decisions_phase"),
    "operation": ("DELETE", "decisions_operation"),
}


def plan_of(filters):
    form = SearchForm(filters | {"since": "1d"})
    assert form.is_valid()
    return form.search(Decision.objects.all(), cluster=only_cluster()).page(50, newest_first=True).explain()


@pytest.mark.parametrize("name", INDEXES)
def test_a_page_needs_neither_a_scan_nor_a_sort(db, name):
    value, index = INDEXES[name]
    plan = plan_of({name: value})
    assert (f"INDEX log_{index}" in plan, "TEMP B-TREE" in plan) == (True, False), plan


def test_a_rare_beginning_of_a_name_needs_no_scan(db):
    plan = plan_of({"name": "web-*"})
    assert ("INDEX log_decisions_known_name" in plan, "SCAN" in plan) == (True, False), plan


@pytest.mark.parametrize("also_validates", [False, True])
def test_a_mutators_calls_are_not_read_for_the_validating_phase(log, monkeypatch, also_validates):
    monkeypatch.setattr(search, "FEW", 0)
    label = step("both", lambda review, _: changed(review, ("metadata", "labels", "a"), "b"), Phase.MUTATE)
    log.add(pod("bad-other"))
    for hours in (1, 5):
        log.add(pod(), release(label), Phase.MUTATE, at=timezone.now() - timedelta(hours=hours))
    if also_validates:
        log.add(pod("bad"), release(step("both", refuse_bad)), at=timezone.now() - timedelta(hours=3))
    filters = {"policy": "both", "phase": "validate"}
    assert [row["name"] for row in log.rows(**filters)] == ["bad"] * also_validates
    form = SearchForm(filters)
    assert form.is_valid()
    found = form.search(Decision.objects.all(), cluster=only_cluster())
    assert Decision.objects.filter(id__gte=found.start, id__lt=found.end).count() == also_validates


def test_order_and_limit(filled, decisions):
    printed = decisions("--format=csv", "--newest-first", "--limit=2")
    assert [row["name"] for row in table(printed.stdout)] == ["crash", "bad-audited"]


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--since=01/02/2026"], "--since '01/02/2026': Give an age such as 2h or 7d, or a time such as 2026-01-31T09:00."),
        (["--since=1h", "--until=2h"], "--until '2h': This is before the start of the period."),
        (["--id=abc"], "--id 'abc': A decision's id has 32 hexadecimal digits."),
        (["--result=bad"], "--result 'bad': Choose one of: allowed, denied, patched, warned, audited, error."),
        (["--full", "--format=csv"], "a record does not fit in a table; use --full with --format jsonl"),
    ],
)  # fmt: skip
def test_bad_flags(db, decisions, flags, message):
    printed = decisions(*flags)
    assert (printed.exit_code, printed.stderr) == (2, f"Error: {message}\n")


def test_text_stays_text(log, decisions, admin_client):
    rules = release(step("s", lambda *_: failed(Violation(NASTY, NASTY, NASTY))))
    decision = log.add(pod("=1+1", '\t@a,"b"\n'), rules, userInfo={"username": NASTY})
    log.flush()
    download = b"".join(admin_client.get(LIST, {"download": "csv"}).streaming_content).decode()
    for text in (decisions("--format=csv").stdout, download):
        assert [(row["name"], row["namespace"]) for row in table(text)] == [("'=1+1", '\'\t@a,"b"\n')]
    for url in (LIST, f"{LIST}?since={NASTY}", f"{LIST}{decision.id}/change/"):
        page = admin_client.get(url).text
        assert NASTY not in page
        assert html.escape(NASTY) in page


@pytest.mark.parametrize("filters", ["", "?policy=no-bad"])
def test_paging_there_and_back(log, admin_client, monkeypatch, filters):
    def follow(response, relation):
        link = re.search(rf'rel="{relation}" href="([^"]+)"', response.text)
        return link and admin_client.get(LIST + html.unescape(link[1]))

    monkeypatch.setattr(admin, "PAGE_SIZE", 2)
    for number in range(5):
        log.add(pod(f"bad{number}"), at=timezone.now() - timedelta(minutes=number))
    log.flush()
    pages = [admin_client.get(LIST + filters)]
    for relation in ("next", "prev"):
        while page := follow(pages[-1], relation):
            pages.append(page)
    first, second = ["bad0", "bad1"], ["bad2", "bad3"]
    assert list(map(listed, pages)) == [first, second, ["bad4"], second, first]


def test_kubectl_s_message_leads_to_its_decision(log, admin_client):
    decision = log.add(pod("bad"), release(step("s", lambda *_: failed(Violation(f"no {'f' * 32}")))))
    row = log.row(decision)
    page = admin_client.get(LIST, {"id": f"Error from server: {denial_message(decision)}"}, follow=True)
    assert page.redirect_chain == [(f"{LIST}{decision.id}/change/", 302)]
    assert "nginx:1.27" in page.text
    assert admin_client.get(f"{LIST}{decision.id}/change/?download").json() == row
    assert "No decision matches" in admin_client.get(LIST, {"id": "0" * 32}).text
    assert [admin_client.get(f"{LIST}{other}/change/").status_code for other in ("0" * 32, "x")] == [404, 404]


def test_gaps_are_shown(db, admin_client):
    now = timezone.now()
    Gap.objects.create(reason="spool_full", source="webhook-0", first=now, last=now, allowed=12, denied=0)
    assert "lacks 12 allowed and 0 denied decisions" in admin_client.get(LIST).text
    assert "had no room left" in admin_client.get("/admin/log/gap/").text


def test_reading_takes_a_role(log, client):
    decision = log.add()
    log.flush()
    urls = (LIST, f"{LIST}?download=jsonl", f"{LIST}{decision.id}/change/")
    assert {client.get(url).status_code for url in urls} == {302}
    client.force_login(user := User.objects.create(username="dev", is_staff=True))
    assert {client.get(url).status_code for url in urls} == {403}
    Profile.objects.update_or_create(user=user, defaults={"role": Role.VIEWER})
    assert {client.get(url).status_code for url in urls} == {200}
    assert client.post(f"{LIST}{decision.id}/delete/", {"post": "yes"}).status_code == 403


def test_a_team_sees_only_its_namespaces(log, client):
    rules = release(step("s", lambda review, door: door.namespace("other") and PASS))
    own, other = log.add(pod("own", "shop"), rules), log.add(pod("theirs", "other"), rules)
    assert log.row(own)["facts"]
    client.force_login(user := User.objects.create(username="dev", is_staff=True))
    Profile.objects.update_or_create(user=user, defaults={"role": Role.VIEWER, "namespaces": ["shop"]})
    assert (listed(client.get(LIST)), listed(client.get(LIST, {"id": other.id}))) == (["own"], [])
    download = b"".join(client.get(LIST, {"download": "csv"}).streaming_content).decode()
    assert [row["name"] for row in table(download)] == ["own"]
    assert client.get(f"{LIST}{other.id}/change/").status_code == 404
    assert client.get(f"{LIST}{own.id}/change/?download").json()["facts"] == {}
