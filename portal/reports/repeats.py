"""Make a scheduled report again once the decisions that it lacked have arrived."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from portal.clusters.models import Cluster
from portal.log.models import LateHour
from portal.registration.silences import backlogs
from portal.reports.making import clusters_in
from portal.reports.models import Report
from portal.reports.storing import start_report

JOB = "report-repeats"
QUIET = timedelta(seconds=30)
"""A replica that catches up sends many batches, which are to make one new report."""


def outdated(cluster: Cluster) -> list[Report]:
    late = LateHour.objects.filter(cluster=cluster, hour__gte=OuterRef("since"), hour__lt=OuterRef("until"))
    reports = Report.objects.filter(
        Q(incomplete=True) | Exists(late.filter(arrived_at__gt=OuterRef("created_at"))),
        ~Exists(late.filter(arrived_at__gt=timezone.now() - QUIET)),
        Q(job__cluster=cluster) | Q(clusters__isnull=False),
        replaced=False,
    ).exclude(Q(schedule=None) | Q(size=None) | Q(until=None))
    return [
        one
        for one in reports
        if cluster in (covered := clusters_in(one, cluster)) and _is_whole(one, covered)
    ]


def _is_whole(report: Report, clusters: list[Cluster]) -> bool:
    waiting = (backlog for cluster in clusters for backlog in backlogs(cluster))
    return not any(report.until and backlog.since < report.until for backlog in waiting)


def repeat_outdated(cluster: Cluster) -> list[Report]:
    """The first stays as it was made, since someone may have handed it on."""
    started = []
    for old in outdated(cluster):
        new = Report(
            schedule=old.schedule, kind=old.kind, format=old.format, since=old.since, until=old.until
        )
        new.clusters, new.namespaces, new.requested_by = old.clusters, old.namespaces, old.requested_by
        with transaction.atomic():
            if Report.objects.filter(pk=old.pk, replaced=False).update(replaced=True):
                started.append(start_report(cluster, new))
    return started
