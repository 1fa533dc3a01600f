"""What a report of any kind must say about itself."""

from portal.findings.models import Subject
from portal.log.models import HourlyCalls
from portal.registration.silences import Backlog, backlogs
from portal.reports.content import Scope, stamp


def awaited(scope: Scope) -> list[Backlog]:
    return [backlog for backlog in backlogs(scope.cluster) if backlog.since < scope.until]


def not_arrived(scope: Scope) -> list[str]:
    """A replica's name and numbers tell of the whole cluster."""
    return [
        f"Decisions since {stamp(backlog.since)} may not have arrived, and are not counted."
        + (f" {backlog.cause}." if scope.namespaces is None else "")
        for backlog in awaited(scope)
    ]


def never_seen(scope: Scope) -> list[str]:
    """Otherwise a mistyped name would get a clean report."""
    unseen = [
        name
        for name in scope.namespaces or ()
        if not any(
            model.objects.filter(cluster=scope.cluster, namespace=name).exists()
            for model in (Subject, HourlyCalls)
        )
    ]
    return [f"Gatehouse has never seen the namespace {name}. Check its name." for name in unseen]
