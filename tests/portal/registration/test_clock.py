"""A clock that jumps, in one process."""

from datetime import timedelta

import pytest
from django.utils import timezone

from admission.spool.settings import LogSettings
from portal.clusters.models import only_cluster
from portal.findings import lifecycle
from portal.findings.models import Subject
from portal.jobs import clock
from portal.jobs.handlers import Handler
from portal.jobs.models import Job
from portal.log import retention
from portal.log.models import Decision, Gap
from portal.registration import monitor
from portal.registration.models import Monitor, Registration
from portal.reports import schedules, storing
from portal.reports.models import Report, Schedule
from portal.scheduling import clock_watch, runner, scheduler
from tasks.clock import pull_back

pytestmark = pytest.mark.django_db

HOUR, DAY = timedelta(hours=1), timedelta(days=1)


class Host:
    """A machine with a scheduler on it."""

    def __init__(self):
        self.now, self.uptime = timezone.now(), timedelta()
        self.watch = clock_watch.Watch()

    def run_for(self, span):
        for _ in range(span // clock.TOLERANCE):
            self.now, self.uptime = self.now + clock.TOLERANCE, self.uptime + clock.TOLERANCE
            self.watch.step()

    def jump(self, span, restart=False):
        self.now += span
        self.watch = clock_watch.Watch() if restart else self.watch
        self.watch.step()


@pytest.fixture
def host(monkeypatch):
    host = Host()
    monkeypatch.setattr(timezone, "now", lambda: host.now)
    monkeypatch.setattr(clock_watch, "_uptime", lambda: host.uptime)
    monkeypatch.setattr(clock_watch, "LONGEST_DOUBT", HOUR / 6)
    monkeypatch.setattr(retention, "PAUSE_SECONDS", 0)
    host.watch.step()
    return host


def left_by_retention():
    list(retention.prune(LogSettings(), cluster=only_cluster()))
    lifecycle.prune(only_cluster())
    storing.prune(30 * DAY)
    return [model.objects.count() for model in (Decision, Subject, Report)]


@pytest.mark.parametrize("restart", [False, True], ids=["running", "while off"])
def test_nothing_is_deleted_until_the_new_time_has_lasted(host, log, restart):
    log.add()
    log.flush()
    Subject.objects.create(cluster=only_cluster(), id="gone", gone=True, seen_at=host.now)
    Report.objects.create()
    host.jump(100 * DAY, restart)
    host.run_for(HOUR / 12)
    assert (left_by_retention(), bool(clock.jump_text())) == ([1, 1, 1], not restart)
    host.run_for(HOUR / 12)
    assert (left_by_retention(), clock.jump_text()) == ([0, 0, 0], "")


@pytest.mark.parametrize("span", [100 * DAY, -100 * DAY])
def test_a_brief_jump_is_one_gap_in_true_time(host, span):
    began = host.now
    host.jump(span)
    host.run_for(HOUR / 12)
    host.jump(-span)
    assert list(Gap.objects.values_list("reason", "first", "last", "ongoing")) == [
        ("clock", began, host.now, False)
    ]
    assert (clock.settled_now(), clock.jump_text()) == (host.now, "")


def test_jobs_start_and_dead_ones_return_after_a_setback(host, monkeypatch):
    handlers = {"often": Handler(lambda _: None, every=10)}
    monkeypatch.setattr(scheduler, "HANDLERS", handlers)
    monkeypatch.setattr(runner, "HANDLERS", handlers)
    monkeypatch.setattr(scheduler, "send_job", lambda job: None)
    scheduler.tick()
    often = Job.objects.filter(name="often")
    runner.finish(often.get(), often, result={})
    scheduler.tick()
    dead = Job.objects.create(cluster=only_cluster(), name="dead", state="running")
    host.jump(-HOUR)
    scheduler.tick()
    assert Job.objects.filter(name="often", state="queued").exists()
    host.run_for(clock.TOLERANCE)
    scheduler.tick()
    assert Job.objects.get(pk=dead.pk).state == "queued"


def test_a_decision_from_the_future_is_a_gap_and_stops_no_probe(log):
    Registration.objects.create(cluster=only_cluster(), state="registered", release=1)
    Monitor.objects.create(cluster=only_cluster(), probed_at=timezone.now() + HOUR)
    log.add(at=timezone.now() + 100 * DAY)
    log.flush()
    assert (monitor.probe_is_due(only_cluster()), Gap.objects.get().reason) == (True, "clock")


def test_what_was_stamped_during_a_jump_holds_nothing_up(host):
    began = schedules.period_start(Schedule(every="day"), host.now - schedules.SETTLING)
    Schedule.objects.create(name="daily", kind="decisions", every="day", covered_until=began)
    host.jump(100 * DAY)
    schedules.start_due()
    Subject.objects.create(cluster=only_cluster(), id="pod", seen_at=host.now)
    host.jump(-100 * DAY)
    pull_back(None)
    assert Subject.objects.get().seen_at == host.now
    host.now += DAY
    assert [(report.since, report.until) for report in schedules.start_due()] == [(began, began + DAY)]
