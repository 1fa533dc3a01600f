from datetime import timedelta

import pytest
from django.db.models import Sum
from django.utils import timezone

from admission.spool.settings import LogSettings
from portal.base import broker
from portal.clusters.models import only_cluster
from portal.jobs.starting import start_job
from portal.log import retention
from portal.log.models import Body, Decision, Gap, HourlyCalls, LateHour, Mention, Receipt, Usage
from portal.scheduling.runner import run_job
from tasks import log as _defines_the_job  # noqa: F401
from tests.support.engine import pod


@pytest.fixture(autouse=True)
def _small_steps(monkeypatch):
    monkeypatch.setattr(retention, "ROWS_AT_ONCE", 2)
    monkeypatch.setattr(retention, "PAUSE_SECONDS", 0)


def add(log, name, days, body=None):
    log.add(pod(name, spec={"hostname": (body or name) * 600}), at=timezone.now() - timedelta(days=days))
    log.flush()


def names(log):
    """Of the decisions that are left, each of which must still have its bodies."""
    rows = log.rows()
    sizes = (model.objects.aggregate(size=Sum("size"))["size"] or 0 for model in (Decision, Body))
    assert (len(rows), Usage.objects.get().size) == (Decision.objects.count(), sum(sizes))
    return [row["name"] for row in rows]


def test_by_age_with_denials_kept_longer(log):
    ages = {"bad-500": 500, "bad-91": 91, "bad-89": 89, "a": 17, "b": 16, "c": 15, "d": 13}
    for name, days in ages.items():
        add(log, name, days)
    Receipt.objects.update(stored_at=timezone.now() - timedelta(days=3))
    assert [removed for removed in retention.prune(LogSettings(), cluster=only_cluster()) if removed] == [
        2,
        1,
        2,
    ]
    assert names(log) == ["bad-89", "d"]
    assert Body.objects.count() == 4  # a spec and a trace each
    assert (Mention.objects.count(), Receipt.objects.count(), Gap.objects.count()) == (1, 0, 0)
    assert HourlyCalls.objects.aggregate(count=Sum("count"))["count"] == 6


@pytest.mark.parametrize("behind", [100, 500], ids=["past retention", "past that of counts"])
def test_decisions_from_a_clock_that_is_behind_stay_as_long_as_any(log, behind):
    for name, days in {"older": behind + 1, "newer": behind - 1}.items():
        add(log, name, days)
    log.clock_is_behind = True
    for name in ("a", "bad"):
        add(log, name, behind)
    for days_ago, left in ((13, ["a", "bad"]), (15, ["bad"]), (91, [])):
        LateHour.objects.update(arrived_at=timezone.now() - timedelta(days_ago))
        list(retention.prune(LogSettings(), cluster=only_cluster()))
        assert names(log) == left
        assert HourlyCalls.objects.filter(result="denied").exists()


SHARERS = {  # name: the decisions that share a body, in the order in which they are stored
    "a later one": [("old", 20), ("kept", 1)],
    "one that was stored first": [("kept", 1), ("old", 20)],
    "an older denial": [("bad-kept", 30), ("old", 20)],
    "an older denial that came late": [("old", 20), ("bad-kept", 30)],
    "an allowed one, after a denial": [("bad-old", 100), ("kept", 1)],
}


@pytest.mark.parametrize("sharers", SHARERS.values(), ids=list(SHARERS))
def test_a_body_stays_while_anything_uses_it(log, sharers):
    for name, days in sharers:
        add(log, name, days, body="shared")
    list(retention.prune(LogSettings(), cluster=only_cluster()))
    assert names(log) == [name for name, _ in sharers if "kept" in name]


def test_by_size_allowed_decisions_go_first(log):
    for days, name in enumerate(["d", "c", "b", "a", "bad"]):
        add(log, name, days)
    list(retention.prune(LogSettings(size=Usage.objects.get().size - 1), cluster=only_cluster()))
    assert names(log) == ["bad", "c", "d"]
    assert list(Gap.objects.values_list("reason", "allowed", "denied")) == [("log_full", 2, 0)]
    list(retention.prune(LogSettings(size=0), cluster=only_cluster()))
    assert (names(log), Body.objects.count()) == ([], 0)


@pytest.mark.parametrize(
    "age, state, result",
    [("1d12h", "done", {"removed": 1}), ("soon", "failed", {})],
    ids=["good", "mistyped"],
)
def test_the_job(log, monkeypatch, age, state, result):
    add(log, "a", 2)
    add(log, "b", 1)
    monkeypatch.setenv("GATEHOUSE_LOG_KEEP_ALLOWED", age)
    monkeypatch.setattr(broker, "send", lambda *_, **__: None)
    job = start_job("log-retention", cluster=only_cluster())
    run_job(job.pk)
    job.refresh_from_db()
    assert (job.state, job.result) == (state, result)
