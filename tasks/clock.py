"""Undo the stamps of a clock that was ahead, each of which would hold something up until its time came."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Min, QuerySet
from django.utils import timezone

from admission.values import JsonObject
from portal.cluster_policies.models import Progress, ShadowClaim
from portal.findings.models import Subject
from portal.generation.models import Generator, Link, Work
from portal.generation.queue_runner import MAX_DELAY_SECONDS
from portal.jobs.clock import TOLERANCE, expected_now
from portal.jobs.handlers import Attempt, job
from portal.registration.models import Replica
from portal.reports.models import Report, Schedule

_WAITED_FOR: dict[Any, tuple[str, ...]] = {
    Subject: ("seen_at", "admitted_at", "scanned_at"),
    Work: ("created_at",),
    Progress: ("changing_since",),
    ShadowClaim: ("started_at", "seen_at"),
    Replica: ("seen_at",),
}


@job("future-stamps", every=60)
def pull_back(_attempt: Attempt) -> JsonObject:
    now = timezone.now()
    changed = sum(
        _limit(model.objects.all(), field, now) for model, fields in _WAITED_FOR.items() for field in fields
    )
    changed += _limit(Work.objects.all(), "due_at", now, timedelta(seconds=MAX_DELAY_SECONDS))
    # Too early a time would have old objects taken for new triggers, so a clock that is behind has no say.
    latest = max(now, expected_now())
    changed += _limit(Generator.objects.all(), "since", latest)
    changed += _limit(Link.objects.all(), "evaluated_at", latest)
    return {"changed": changed + _reopen_schedules(latest)}


def _limit(rows: QuerySet[Any], field: str, now: datetime, usual_lead: timedelta = timedelta()) -> int:
    ahead = rows.filter(**{f"{field}__gt": now + usual_lead + TOLERANCE})
    return ahead.update(**{field: now}) if ahead.exists() else 0


def _reopen_schedules(now: datetime) -> int:
    """A report that was made before its period had ended has not covered it."""
    schedules = list(Schedule.objects.filter(covered_until__gt=now + TOLERANCE))
    for schedule in schedules:
        early = Report.objects.filter(schedule=schedule, until__gt=now).aggregate(since=Min("since"))["since"]
        start = schedule.period_start(now)
        Schedule.objects.filter(pk=schedule.pk).update(covered_until=min(early or start, start))
    return len(schedules)
