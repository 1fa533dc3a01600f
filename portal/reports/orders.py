"""What people do to reports and schedules, each with its change record."""

from django.db import transaction

from admission.values import JsonObject
from portal.jobs.schedules import wake
from portal.people.access import Access
from portal.people.changes import record
from portal.people.clusters import choose_clusters
from portal.reports import schedules
from portal.reports.forms import ReportForm, ScheduleForm
from portal.reports.making import cover
from portal.reports.models import Order, Report, Schedule
from portal.reports.storing import start_report


def order_report(report: Report, *, by: Access) -> None:
    report.requested_by = by.name
    start_report(cover(report, choose_clusters(by, report.clusters or (), "clusters")), report)


@transaction.atomic
def save_schedule(schedule: Schedule, *, by: Access) -> None:
    """Its reports are made in the name of whoever saved it last."""
    schedule.requested_by = by.name
    stored = Schedule.objects.filter(pk=schedule.pk).first()
    schedule.save()
    wake(None, schedules.JOB)
    action, before = ("changed", _state(stored)) if stored else ("added", None)
    record(by, action, "schedule", schedule, before, _state(schedule))


@transaction.atomic
def remove_order(order: Report | Schedule, *, by: Access) -> None:
    record(by, "removed", "report" if isinstance(order, Report) else "schedule", order, _state(order))
    order.delete()


def scope_of(order: Order) -> str:
    return "all" if order.namespaces is None else ", ".join(order.namespaces) or "none"


def _state(order: Report | Schedule) -> JsonObject:
    form = ReportForm if isinstance(order, Report) else ScheduleForm
    state = {name: str(getattr(order, name)) for name in form.Meta.fields if name != "clusters"}
    clusters = {"clusters": ", ".join(order.clusters)} if order.clusters else {}
    return state | {"namespaces": scope_of(order)} | clusters
