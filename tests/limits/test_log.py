"""The limits of the log, findings, Events and reports."""

import io
import zipfile
from datetime import timedelta
from types import SimpleNamespace
from unittest.mock import MagicMock

import openpyxl
import pytest
from django.utils import timezone

from admission.base.limits import MIB
from admission.engine.decision import new_decision_id
from admission.rule import Violation, failed
from admission.spool.record import json_bytes
from portal.clusters.models import only_cluster
from portal.config import config
from portal.findings import deletions, events
from portal.findings.models import DELETIONS_JOB, Check, Finding, Notice, Subject
from portal.findings.object_results import Reference, Verdict
from portal.log import retention
from portal.log.models import Decision, Gap, Usage
from portal.reports.content import Content, Table
from portal.reports.formats import page, policy_reports, workbook
from tests.portal.api.rig import Caller
from tests.portal.findings.audits import check_status_after_deaths
from tests.portal.findings.rig import admit, policy, publish, run, settle
from tests.portal.log.rig import release, step
from tests.support.engine import pod

GIB = 1024 * MIB

SPOOL = {  # name: (the room that is left, the names that are kept)
    "more than is kept for denials": (64 * MIB + 16_384, ["bad", "web"]),
    "only that": (64 * MIB, ["bad"]),
    "nearly none": (16_384, ["bad"]),
    "none": (0, []),
}


@pytest.mark.parametrize("room, kept", SPOOL.values(), ids=list(SPOOL))
def test_spool(log, room, kept):
    log.folder.mkdir(exist_ok=True)
    with (waiting := log.folder / f"{new_decision_id()}.denied").open("wb") as sparse:
        sparse.truncate(GIB - room)
    log.writer.upkeep()
    log.add(pod("web"))
    log.add(pod("bad"))
    waiting.unlink()
    assert sorted(row["name"] for row in log.rows()) == kept
    assert sum(gap.allowed + gap.denied for gap in Gap.objects.all()) == 2 - len(kept)


@pytest.mark.parametrize("size, kept", [(10 * GIB, ["bad", "web"]), (10 * GIB + 1, ["bad"])])
def test_size_of_the_log(log, size, kept):
    log.add(pod("bad"))
    log.add(pod("web"))
    log.flush()
    Usage.objects.update(size=size)
    list(retention.prune(config.log, cluster=only_cluster()))
    assert sorted(row["name"] for row in log.rows()) == kept


@pytest.mark.parametrize("name, days", [("web", 14), ("bad", 90)])
def test_age_of_the_log(log, name, days):
    for ending, minutes in (("older", 5), ("newer", -5)):
        log.add(pod(f"{name}-{ending}"), at=timezone.now() - timedelta(days=days, minutes=minutes))
    log.flush()
    list(retention.prune(config.log, cluster=only_cluster()))
    assert [row["name"] for row in log.rows()] == [f"{name}-newer"]


@pytest.mark.parametrize("name, column", [("é" * 158 + "a", 159), ("é" * 159, 158), ("a" * 317, 317), ("a" * 318, 317)], ids=range(4))  # fmt: skip
def test_a_name_in_the_log(log, name, column):
    row = log.row(log.add(pod(name)))
    assert (Decision.objects.get().name, row["request"]["name"]) == (name[:column], name)


@pytest.mark.parametrize("count, length", [(1000, 1), (1001, 1), (1, 4096), (1, 4097)])
def test_recorded_violations(log, count, length):
    rules = release(
        step("many", lambda *_: failed(*(Violation("x" * length, f"a[{n}]") for n in range(count))))
    )
    recorded = log.row(log.add(rules=rules))["results"][0]["violations"]
    cause = recorded[0]["cause"]
    assert (len(recorded), len(cause), cause.endswith("...")) == (
        min(count, 1000),
        min(length, 4096),
        length > 4096,
    )


@pytest.mark.parametrize("length", [999, 1000, 1001])
def test_a_findings_message(log, length):
    publish(policy(message="x" * length, deny={}))
    admit(log, pod())
    settle(log)
    assert Finding.objects.get().message == "x" * min(length, 1000)


@pytest.mark.django_db
@pytest.mark.parametrize("count", [199, 200, 201])
def test_checks_for_deletion(monkeypatch, count):
    api, then = MagicMock(), timezone.now() - timedelta(hours=1)
    api.return_value.__enter__.return_value.page.return_value.objects = []
    monkeypatch.setattr(deletions, "Api", api)
    check = Check.objects.create(cluster=only_cluster(), step="team", active=True, scanned=True)
    pods = {"version": "v1", "resource": "pods", "seen_at": then, "cluster": check.cluster}
    subjects = Subject.objects.bulk_create(Subject(id=n, name=f"web-{n}", **pods) for n in range(count))
    seen = {"result": "fail", "release": 1, "first_seen": then, "last_seen": then, "cluster": check.cluster}
    Finding.objects.bulk_create(Finding(subject=one, rule=check, **seen) for one in subjects)
    assert [run(DELETIONS_JOB).result["deleted"] for _ in range(2)] == [min(count, 200), max(0, count - 200)]


@pytest.mark.parametrize("deaths, status", [(2, "fail"), (3, "unknown")])
def test_deaths_on_an_audit(log, deaths, status):
    check_status_after_deaths(log, deaths, status)


def announce(count, namespaces):
    about = (
        Reference("", "v1", "pods", "Pod", f"team-{n % namespaces}", f"web-{n}", "") for n in range(count)
    )
    events.announce(only_cluster(), (events.News(one, "rule", Verdict("fail"), None) for one in about))


@pytest.mark.django_db
@pytest.mark.parametrize("namespaces, limit", [(1, 100), (20, 1000)])
def test_waiting_events(namespaces, limit):
    for count in (limit - 1, limit, limit + 1):
        announce(count, namespaces)
        assert Notice.objects.count() == min(count, limit)


@pytest.mark.django_db
def test_events_a_minute():
    def sent_after(seconds):
        Notice.objects.exclude(sent_at=None).update(sent_at=timezone.now() - timedelta(seconds=seconds))
        while due := events.due(only_cluster(), config.findings.events_per_minute):
            events.send(SimpleNamespace(call=lambda *_: None), due)
        return Notice.objects.exclude(sent_at=None).count()

    announce(61, 1)
    assert [sent_after(0), sent_after(55), sent_after(60)] == [60, 60, 61]


def test_namespaces_of_a_report(db):
    names, caller = [f"team-{n}" for n in range(1001)], Caller("admin", "administrator")
    assert len(caller("POST", "reports/", {"namespaces": names[1:]})["namespaces"]) == 1000
    assert "at most 1,000" in caller.refusal("POST", "reports/", {"namespaces": names}, 400)[0]


def written(format, rows, total=None):
    table = Table("rows", "Rows", ["name"], rows, total=total)
    return b"".join(format.write(Content("Report", "prod", list, tables=[table])))


@pytest.mark.parametrize("count", [5000, 5001])
def test_rows_on_a_page(count):
    html = written(page, [{"name": "web"}] * count, count)
    assert (html.count(b">web</td>"), b"The first 5,000 of 5,001" in html) == (5000, count > 5000)


@pytest.mark.parametrize("count, sheet, cell", [(1_048_575, 2, "A1048576"), (1_048_576, 3, "A2")])
def test_rows_in_a_sheet(count, sheet, cell):
    """The first sheet is about the report, and each has a header."""
    book = zipfile.ZipFile(io.BytesIO(written(workbook, [{"name": ""}] * (count - 1) + [{"name": "last"}])))
    sheets = sorted(name for name in book.namelist() if name.startswith("xl/worksheets/sheet"))
    assert (len(sheets), f'<c r="{cell}"' in book.read(sheets[-1]).decode()) == (sheet, True)


@pytest.mark.parametrize("length", [32_000, 32_001])
def test_a_cell(length):
    book = openpyxl.load_workbook(io.BytesIO(written(workbook, [{"name": "x" * length}])))
    assert book["Rows"]["A2"].value == "x" * 32_000


@pytest.mark.parametrize("size, parts", [(200 * 1024, [2]), (200 * 1024 + 1, [1, 1])])
def test_a_policy_report(size, parts):
    empty = {"message": ""}
    results = [empty, {"message": "x" * (size - 2 * len(json_bytes(empty)))}]
    assert list(map(len, policy_reports.parts(results))) == parts
