"""Order the reports whose period has ended."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from portal.reports.models import Kind, Report, Schedule
from portal.reports.storing import start_report

SETTLING = timedelta(minutes=1)
"""A period's last decisions are still on their way to the database when it ends."""


def due() -> list[tuple[Schedule, datetime]]:
    """Each with the end of its last whole period."""
    now = timezone.now() - SETTLING
    ends = ((schedule, schedule.period_start(now)) for schedule in Schedule.objects.filter(enabled=True))
    return [(one, end) for one, end in ends if one.covered_until is None or one.covered_until < end]


def start_due() -> list[Report]:
    """Periods that were missed go into one report, so that a schedule's reports leave no time out."""
    started = []
    for schedule, end in due():
        since = schedule.covered_until or schedule.period_start(end - timedelta(seconds=1))
        report = Report(schedule=schedule, kind=schedule.kind, format=schedule.format)
        report.namespaces, report.requested_by = schedule.namespaces, schedule.requested_by
        if schedule.kind != Kind.COMPLIANCE:
            report.since, report.until = since, end
        unchanged = Schedule.objects.filter(pk=schedule.pk, covered_until=schedule.covered_until)
        with transaction.atomic():
            if unchanged.update(covered_until=end):
                started.append(start_report(report))
    return started
