"""What reports hold, in every format."""

import csv
import io
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import openpyxl
import pytest
import yaml
from django.test import Client
from django.utils import timezone

from admission.rule import Mode
from portal.clusters.models import only_cluster
from portal.config import config
from portal.jobs.handlers import Attempt, Superseded
from portal.jobs.models import Job
from portal.log import retention
from portal.log.models import Gap
from portal.reports import storing
from portal.reports.content import Scope, stamp
from portal.reports.formats import page, workbook
from portal.reports.kinds.gaps import gap_rows
from portal.reports.making import cluster_name, render
from portal.reports.models import Chunk, Format, Kind, Report, Schedule
from portal.scheduling.runner import run_job
from portal.store import approvals
from portal.store.models import Release
from tests.portal.findings.rig import admit, client_of, exception, lines_of, policy, publish, run, settle
from tests.portal.jobs.rig import period
from tests.portal.store import rig
from tests.support.engine import pod

HOUR = timedelta(hours=1)


@pytest.fixture
def world(log):
    publish(
        policy(severity="high"),
        policy("strict", failureAction="Enforce", pattern={"metadata": {"name": "!nope"}}),
    )
    for manifest in (pod("bad"), pod("good", labels={"team": "a"}), pod("ledger", "bank"), pod("nope")):
        admit(log, manifest, ago=timedelta(seconds=5))
    settle(log)
    return log


def made(kind, format="jsonl", **fields):
    return b"".join(
        render(only_cluster(), Report(kind=kind, format=format, cluster="prod-eu", **fields), config.log)
    )


def section(data, name, *columns):
    return [tuple(row.get(column) for column in columns) for row in lines_of(data) if row["section"] == name]


def text_of(data, format):
    if format != "xlsx":
        return data.decode()
    return str([list(sheet.values) for sheet in openpyxl.load_workbook(io.BytesIO(data))])


@pytest.mark.parametrize("kind", Kind.values)
def test_every_format_names_the_cluster_and_keeps_to_its_namespaces(world, kind):
    publish(
        exception(namespaces=["bank"]),
        policy("local") | {"kind": "Policy", "metadata": {"name": "x", "namespace": "bank"}},
    )
    for format in Format.values:
        whole, limited = (text_of(made(kind, format, namespaces=names), format) for names in (None, ["shop"]))
        assert ("prod-eu" in whole, "bank" in whole, "bank" in limited) == (True, True, False), format


@pytest.mark.parametrize("format", Format.values)
def test_a_new_installation_has_reports_too(db, format):
    assert all(made(kind, format) for kind in ("compliance", "evidence"))
    assert "shop" not in text_of(made("decisions", format), format)


def test_compliance_counts_by_policy_namespace_and_severity(world):
    data = made("compliance")
    assert section(data, "policy", "policy", "pass", "fail", "passed") == [
        ("team", 1, 2, "33.3%"),
        ("strict", 3, 0, "100%"),
    ]
    assert section(data, "namespace", "namespace", "pass", "fail") == [("bank", 1, 1), ("shop", 3, 1)]
    assert section(data, "severity", "severity", "pass", "fail") == [("high", 1, 2), ("unrated", 3, 0)]
    assert section(data, "finding", "namespace", "name", "policy") == [
        ("bank", "ledger", "team"),
        ("shop", "bad", "team"),
    ]
    assert "has not been scanned" in dict(section(data, "about", "item", "value"))["Caution"]


def test_decisions_are_those_of_the_period(world):
    for name, hours in (("early", 3), ("inside", 2), ("also-inside", 1.5)):
        admit(world, pod(name), ago=hours * HOUR)
    world.flush()
    period = {"since": timezone.now() - 2.5 * HOUR, "until": timezone.now() - HOUR}
    assert section(made("decisions", **period), "decision", "name") == [("inside",), ("also-inside",)]
    book = openpyxl.load_workbook(io.BytesIO(made("decisions", "xlsx", since=period["since"])))
    assert list(book["By namespace"].values)[1:] == [("bank", 1, 0, 0, 0, 1, 0), ("shop", 4, 1, 0, 0, 4, 0)]
    assert list(book["By policy"].values)[1:] == [("strict", 1, 0, 0, 0, 0, 0), ("team", 0, 0, 0, 5, 0, 0)]


def test_evidence_has_the_periods_releases_modes_exceptions_and_gaps(log):
    day = [datetime(2020, 1, number, tzinfo=UTC) for number in range(1, 9)]
    publish(policy("old"))
    publish(policy())
    publish(exception(names=["web"]))
    publish(policy(), mode=Mode.ENFORCE)
    publish(policy("later"))
    for number, time in enumerate((day[0], day[1], day[3], day[4], day[7]), 1):
        Release.objects.filter(number=number).update(created_at=time, approver="approver" * (number == 4))
    for first, last in ((day[0], day[1]), (day[1], day[3])):
        Gap.objects.create(reason="spool_full", source="replica", first=first, last=last, allowed=7, denied=1)
    data = made("evidence", since=day[2], until=day[6])
    assert section(data, "release", "release", "approver") == [(2, ""), (3, ""), (4, "approver")]
    assert section(data, "change", "release", "action", "document") == [
        (3, "add", "Exception/for-now"),
        (4, "change", "ClusterPolicy/team"),
    ]
    modes = [
        row[1:]
        for row in section(data, "mode", "rule", "policy", "mode", "releases", "from")
        if row[0] == "check"
    ]
    assert modes == [
        ("old", "audit", "2 to 4", "2020-01-03T00:00:00Z"),
        ("team", "audit", "2 to 3", "2020-01-03T00:00:00Z"),
        ("team", "enforce", "4", "2020-01-05T00:00:00Z"),
    ]
    assert section(data, "exception", "owner", "reason", "releases") == [("platform", "migrating", "3 to 4")]
    assert section(data, "gap", "reason", "allowed_lost") == [
        ("A replica had no room left for decisions that waited", 7),
        ("The log had not begun", None),
    ]


def test_evidence_says_what_retention_and_skipping_left_out(world, monkeypatch):
    admit(world, pod(), ago=timedelta(days=20))
    world.flush()
    monkeypatch.setenv("GATEHOUSE_LOG_SKIP", "leases")
    assert section(made("evidence"), "gap", "reason") == [
        ("Allowed decisions are past their retention",),
        ("GATEHOUSE_LOG_SKIP leaves out uneventful decisions, by 1 rule",),
    ]


def test_formulas_and_markup_stay_text(log):
    names = [
        "=1+1",
        "{=A1}",
        "@SUM(1)",
        "<script>alert(1)</script>",
        "<r><t>x</t></r>",
        "http://a.example",
        'é,"\n',
    ]
    publish(policy())
    for name in names:
        admit(log, pod(name), ago=timedelta(seconds=5))
    settle(log)
    for kind, sheet in (("decisions", "Decisions"), ("compliance", "Open findings")):
        rows = csv.DictReader(io.StringIO(made(kind, "csv").decode("utf-8-sig")))
        assert {row["name"] for row in rows} - {""} == {"'=1+1", "'@SUM(1)", names[1], *names[3:]}
        heads, *rows = openpyxl.load_workbook(io.BytesIO(made(kind, "xlsx")))[sheet].rows
        cells = [row[[head.value for head in heads].index("name")] for row in rows]
        assert {(c.value.rstrip(" "), c.data_type, c.hyperlink) for c in cells} == {
            (n, "s", None) for n in names
        }
        html = made(kind, "html").decode()
        assert ("<script" in html, "&lt;script&gt;alert(1)" in html) == (False, True)
        (report,) = filter(None, yaml.safe_load_all(made(kind, "policyreport")))
        assert {result["resources"][0]["name"] for result in report["results"]} == set(names)


def test_long_tables_go_on_in_another_sheet_and_are_cut_on_a_page(world, monkeypatch):
    monkeypatch.setattr(workbook, "SHEET_ROWS", 3)
    monkeypatch.setattr(page, "MAX_ROWS", 3)
    book = openpyxl.load_workbook(io.BytesIO(made("decisions", "xlsx")))
    assert (book["Decisions"].max_row, book["Decisions 2"].max_row) == (4, 2)
    html = made("decisions", "html").decode()
    assert ("The first 3 of 4." in html, html.count('<td class="column-time">')) == (True, 3)


def test_a_printed_page_cuts_off_no_column(world, page):
    admit(
        world,
        pod("w" * 253, "payments-" * 6 + "eu"),
        ago=HOUR,
        userInfo={"username": f"system:serviceaccount:{'u' * 99}"},
    )
    publish(exception(names=["w" * 253]))
    settle(world)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 950, "height": 700})  # Letter, sideways, less its margins
    for kind in Kind.values:
        page.set_content(made(kind, "html").decode())
        assert page.evaluate("document.documentElement.scrollWidth") == 950, kind


def order(client, **fields):
    return client.post("/admin/reports/report/add/", {"kind": "decisions", "format": "jsonl", **fields})


def test_a_report_is_ordered_made_and_downloaded_after_login(world, monkeypatch):
    monkeypatch.setattr(storing, "CHUNK_BYTES", 100)
    monkeypatch.setenv("GATEHOUSE_CLUSTER_NAME", "prod-eu")
    viewer, tenant = client_of("viewer"), client_of("viewer", "bank")
    assert order(viewer, since="1h").status_code == 302
    report = Report.objects.get()
    url = f"/admin/reports/report/{report.pk}/download/"
    assert (viewer.get(url).status_code, "Refresh" in viewer.get("/admin/reports/report/")) == (404, True)
    run_job(report.job_id)
    reply = viewer.get(url)
    assert (reply.getvalue(), Chunk.objects.count() > 3) == (made("decisions"), True)
    assert reply["Content-Disposition"].startswith('attachment; filename="gatehouse-decisions-')
    assert url in viewer.get(f"/admin/reports/report/{report.pk}/change/").text
    assert (Client(headers={"host": "localhost"}).get(url).status_code, tenant.get(url).status_code) == (
        302,
        404,
    )
    assert "You have no access to shop." in order(tenant, namespaces="bank, shop").text
    order(tenant)
    assert Report.objects.values_list("namespaces", "requested_by")[0] == (["bank"], "viewer-bank")


MISTAKES = {
    "no time": ({"since": "yesterday"}, "Give an age such as 2h"),
    "backwards": ({"since": "1h", "until": "2h"}, "not before the end of the period"),
    "a period for the present": ({"kind": "compliance", "since": "1h"}, "takes no period"),
    "a wildcard": ({"namespaces": "team-*"}, "write it in full"),
}


@pytest.mark.parametrize("fields, message", MISTAKES.values(), ids=list(MISTAKES))
def test_a_bad_order_is_refused(db, fields, message):
    assert (message in order(client_of("viewer"), **fields).text, Report.objects.count()) == (True, 0)


def test_a_second_attempt_leaves_nothing_of_the_first(world):
    report = storing.start_report(only_cluster(), Report(kind="decisions", format="jsonl"))
    first = Attempt(Job.objects.get(pk=report.job_id))
    Chunk.objects.create(report=report, data=b"half")
    Job.objects.filter(pk=report.job_id).update(state="running", attempts=2)
    with pytest.raises(Superseded):
        storing.make_report(first, cluster_name(only_cluster(), ""), config.log)
    storing.make_report(
        Attempt(Job.objects.get(pk=report.job_id)), cluster_name(only_cluster(), ""), config.log
    )
    assert len(lines_of(b"".join(storing.read_report(report)))) == 4


def test_old_reports_go_with_their_contents(world):
    old, new = (
        storing.start_report(only_cluster(), Report(created_at=timezone.now() - timedelta(days)))
        for days in (91, 89)
    )
    run_job(old.job_id)
    run_job(new.job_id)
    assert run("report-retention").result == {"removed": 1}
    assert set(Chunk.objects.values_list("report", flat=True)) == {new.pk}


@pytest.mark.parametrize(
    "every, since, until",
    [
        ("hour", "2026-03-04T09", "2026-03-04T10"),
        ("day", "2026-03-03", "2026-03-04"),
        ("week", "2026-02-23", "2026-03-02"),
        ("month", "2026-02-01", "2026-03-01"),
    ],
)
def test_a_schedule_covers_each_period_once(db, monkeypatch, every, since, until):
    fields = {"name": "audit", "kind": "evidence", "format": "csv", "every": every, "enabled": "on"}
    client_of("administrator").post("/admin/reports/schedule/add/", fields | {"namespaces": "shop,bank"})
    for now in ("2026-03-04T10:30Z", "2026-03-04T10:31Z", "2026-06-01T00:05Z"):
        monkeypatch.setattr(timezone, "now", lambda now=now: datetime.fromisoformat(now))
        run("report-schedules")
        assert period("report-schedules") is None
    times = [datetime.fromisoformat(text).replace(tzinfo=UTC) for text in (since, until, "2026-06-01")]
    assert list(
        Schedule.objects.get().reports.order_by("id").values_list("since", "until", "namespaces")
    ) == [
        (*times[:2], ["bank", "shop"]),
        (*times[1:], ["bank", "shop"]),
    ]


def test_a_retention_that_was_shorter_is_a_gap(log):
    now = timezone.now()
    for days in (3, 1):
        log.add(pod(), at=now - timedelta(days))
    log.flush()
    scope = Scope(only_cluster(), "", config.log, None, None, now)
    assert gap_rows(scope) == []
    list(retention.prune(replace(config.log, keep_allowed=timedelta(2)), cluster=only_cluster()))
    [gap] = gap_rows(scope)
    assert gap["reason"] == "Allowed decisions are past their retention"
    assert gap["from"] <= stamp(now - timedelta(3)) <= gap["until"] < stamp(now - timedelta(2))


def test_evidence_tells_writer_from_approver_and_names_neither_to_a_namespace(db):
    rig.store(rig.AUTHOR, policy())
    approvals.approve(approvals.request_approval(rig.proposal(), by=rig.AUTHOR), by=rig.SECOND)
    rig.publish(rig.SECOND)
    whole, limited = made("evidence"), made("evidence", namespaces=["shop"])
    assert section(whole, "release", "author", "approver", "published_by") == [("author", "second", "second")]
    assert section(limited, "release", "author", "approver", "published_by") == [("", "", "")]
    assert section(limited, "change", "author") == [("",)]
