"""Order the reports whose period has ended."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Min
from django.utils import timezone

from portal.clusters.models import Cluster, active_clusters, only_cluster
from portal.jobs.clock import TOLERANCE
from portal.jobs.cron import last_time, next_time
from portal.reports.making import cover
from portal.reports.models import Kind, Report, Schedule
from portal.reports.storing import start_report

SETTLING = timedelta(minutes=1)
"""A period's last decisions are still on their way to the database when it ends."""

JOB = "report-schedules"

_CRON_LINES = {"hour": "0 * * * *", "day": "0 0 * * *", "week": "0 0 * * MON", "month": "0 0 1 * *"}


def period_start(schedule: Schedule, time: datetime) -> datetime:
    """Of the period that holds this time, which is in UTC."""
    return last_time(_CRON_LINES[schedule.every], time)


def ready_at() -> datetime | None:
    """When the next report is to be made."""
    times = (
        next_time(_CRON_LINES[one.every], one.covered_until) + SETTLING
        if one.covered_until
        else timezone.now()
        for one in Schedule.objects.filter(enabled=True)
    )
    return min(times, default=None)


def reopen_early_periods(now: datetime) -> int:
    """A report that was made before its period had ended, by a clock that was ahead, has not covered it."""
    schedules = list(Schedule.objects.filter(covered_until__gt=now + TOLERANCE))
    for schedule in schedules:
        early = Report.objects.filter(schedule=schedule, until__gt=now).aggregate(since=Min("since"))["since"]
        start = period_start(schedule, now)
        Schedule.objects.filter(pk=schedule.pk).update(covered_until=min(early or start, start))
    return len(schedules)


def _due() -> list[tuple[Schedule, datetime]]:
    """Each with the end of its last whole period."""
    now = timezone.now() - SETTLING
    ends = ((schedule, period_start(schedule, now)) for schedule in Schedule.objects.filter(enabled=True))
    return [(one, end) for one, end in ends if one.covered_until is None or one.covered_until < end]


def start_due() -> list[Report]:
    """Periods that were missed go into one report, so that a schedule's reports leave no time out."""
    started = []
    for schedule, end in _due():
        since = schedule.covered_until or period_start(schedule, end - timedelta(seconds=1))
        report = Report(schedule=schedule, kind=schedule.kind, format=schedule.format)
        report.namespaces, report.requested_by = schedule.namespaces, schedule.requested_by
        if schedule.kind != Kind.COMPLIANCE:
            report.since, report.until = since, end
        named = Cluster.objects.filter(name__in=schedule.clusters) if schedule.clusters else active_clusters()
        cluster = cover(report, list(named) or [only_cluster()])
        unchanged = Schedule.objects.filter(pk=schedule.pk, covered_until=schedule.covered_until)
        with transaction.atomic():
            if unchanged.update(covered_until=end):
                started.append(start_report(cluster, report))
    return started
