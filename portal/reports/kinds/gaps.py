"""Everything that the log of a period is known to lack."""

from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from admission.base.wording import count
from admission.values import JsonObject
from portal.findings.models import Deferred
from portal.log.ids import first_id_at
from portal.log.models import Gap, HourlyCalls
from portal.registration.models import Registration, is_stale
from portal.reports.cautions import awaited
from portal.reports.content import Scope, stamp
from portal.store.server_flags import known_skip_rules

GAP_COLUMNS = ("from", "until", "reason", "allowed_lost", "denied_lost", "source")

_HOUR = timedelta(hours=1)


def gap_row(start: datetime | None, end: datetime, reason: str) -> JsonObject:
    return {"from": stamp(start), "until": stamp(end), "reason": reason}


def gap_rows(scope: Scope) -> list[JsonObject]:
    """A loss is not counted by namespace, so a limited report has its times without its numbers."""
    gaps = Gap.objects.filter(cluster=scope.cluster, first__lt=scope.until).order_by("first")
    rows: list[JsonObject] = []
    for gap in gaps.filter(Q(last__gte=scope.since) | Q(ongoing=True)) if scope.since else gaps:
        reason = f"{gap} (it has not ended)" if gap.ongoing else str(gap)
        rows.append(gap_row(gap.first, max(gap.last, scope.until) if gap.ongoing else gap.last, reason))
        if scope.namespaces is None:
            source = " ".join(filter(None, (gap.source, gap.detail)))
            rows[-1] |= {"allowed_lost": gap.allowed, "denied_lost": gap.denied, "source": source}
    return [*rows, *_not_yet_noted(scope), *_by_settings(scope), *_unaudited(scope)]


def _not_yet_noted(scope: Scope) -> list[JsonObject]:
    """Whoever would note these gaps may be the part that has stopped."""
    noted = Gap.objects.filter(cluster=scope.cluster, ongoing=True)
    rows = [
        gap_row(backlog.since, scope.until, "Decisions of a webhook replica have not arrived")
        | ({"source": backlog.cause} if scope.namespaces is None else {})
        for backlog in awaited(scope)
        if not noted.filter(reason=Gap.SILENT, source=backlog.replica).exists()
    ]
    found = Registration.objects.filter(cluster=scope.cluster).first()
    seen = found and (found.intact_at or found.checked_at)
    if seen and is_stale(seen) and seen < scope.until and not noted.filter(reason__in=Gap.UNCHECKED).exists():
        reason = "Nothing has confirmed the webhook configurations, so requests may have gone unchecked"
        rows.append(gap_row(seen, scope.until, reason))
    return rows


def _by_settings(scope: Scope) -> list[JsonObject]:
    settings, rows = scope.settings, []
    counts = HourlyCalls.objects.filter(cluster=scope.cluster)
    began = counts.order_by("hour").values_list("hour", flat=True).first()
    start = max(filter(None, (scope.since, began)), default=None)
    if scope.since and (began is None or scope.since < began):
        end = min(began or scope.until, scope.until)
        rows.append(gap_row(scope.since, end, "The log had not begun"))
    for verdict, age in (("Allowed", settings.keep_allowed), ("Denied", settings.keep_denied)):
        horizon = max(filter(None, (timezone.now() - age, _removed_until(scope, verdict == "Allowed"))))
        if began and start and start < (end := min(horizon, scope.until)):
            rows.append(gap_row(start, end, f"{verdict} decisions are past their retention"))
    if skip := known_skip_rules(scope.cluster) or settings.skip:
        reason = f"GATEHOUSE_LOG_SKIP leaves out uneventful decisions, by {count(len(skip), 'rule')}"
        rows.append(gap_row(scope.since, scope.until, reason))
    return rows


def _removed_until(scope: Scope, allowed: bool) -> datetime | None:
    """Counts outlive their decisions, so they tell of a retention that used to be shorter."""
    counts = HourlyCalls.objects.filter(cluster=scope.cluster, count__gt=0)
    counts = counts.exclude(result="denied") if allowed else counts.filter(result="denied")
    if oldest := scope.cluster.decisions.filter(allowed=allowed).order_by("id").first():
        counts = counts.filter(hour__lte=oldest.time - _HOUR)
    if (hour := counts.order_by("hour").values_list("hour", flat=True).last()) is None:
        return None
    trimmed = Gap.objects.filter(cluster=scope.cluster, reason=Gap.TRIMMED, last__gte=hour)
    return None if trimmed.filter(**{"allowed__gt" if allowed else "denied__gt": 0}) else hour + _HOUR


def _unaudited(scope: Scope) -> list[JsonObject]:
    waiting = Deferred.objects.filter(cluster=scope.cluster, decision__lt=first_id_at(scope.until))
    if scope.since:
        waiting = waiting.filter(decision__gte=first_id_at(scope.since))
    reason = "Audit rules of some decisions have yet to run"
    return [gap_row(scope.since, scope.until, reason)] if waiting.exists() else []
