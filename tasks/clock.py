"""Undo the stamps of a clock that was ahead, each of which would hold something up until its time came."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from admission.values import JsonObject
from portal.cluster_policies.models import Progress, ShadowClaim
from portal.findings.models import Subject
from portal.generation.models import Generator, Link, Work
from portal.generation.queue_runner import MAX_DELAY_SECONDS
from portal.jobs.clock import TOLERANCE, expected_now
from portal.jobs.handlers import Attempt, job
from portal.jobs.schedules import wake
from portal.registration.models import Replica
from portal.reports.schedules import reopen_early_periods

_WAITED_FOR: dict[Any, tuple[str, ...]] = {
    Subject: ("seen_at", "admitted_at", "scanned_at"),
    Work: ("created_at",),
    Progress: ("changing_since",),
    ShadowClaim: ("started_at", "seen_at"),
    Replica: ("seen_at",),
}


@job("future-stamps", every=60, each_cluster=False)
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
    changed += reopen_early_periods(latest)
    if changed:
        wake(None)
    return {"changed": changed}


def _limit(rows: QuerySet[Any], field: str, now: datetime, usual_lead: timedelta = timedelta()) -> int:
    ahead = rows.filter(**{f"{field}__gt": now + usual_lead + TOLERANCE})
    return ahead.update(**{field: now}) if ahead.exists() else 0
