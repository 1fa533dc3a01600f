"""From an order to a report's bytes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TypeVar

from admission.spool.settings import LogSettings
from admission.values import JsonObject
from portal.clusters.models import FIRST_ID, Cluster, is_fleet
from portal.findings.scanning import last_scan
from portal.registration.silences import stored_until
from portal.reports.cautions import never_seen, not_arrived
from portal.reports.combining import combined
from portal.reports.content import Content, Scope, stamp
from portal.reports.formats import WRITERS
from portal.reports.kinds import compliance, decisions, evidence
from portal.reports.models import Format, Kind, Report
from portal.store.installation import installation_id

PROGRESS_ROWS = 5000

Item = TypeVar("Item")
Progress = Callable[[int, int | None], None]

_KINDS: dict[str, Callable[[Scope], Content]] = {
    Kind.DECISIONS: decisions.content,
    Kind.COMPLIANCE: compliance.content,
    Kind.EVIDENCE: evidence.content,
}


def cluster_name(cluster: Cluster, given: str) -> str:
    """The one that is given, or the name or address under which the cluster was last scanned.

    In a fleet each has a name, and the given one is for the first.
    """
    if cluster.pk != FIRST_ID or (is_fleet() and not given):
        return cluster.name
    scanned: JsonObject = scan.result if (scan := last_scan(cluster)) else {}
    name = given or scanned.get("cluster")
    return name or f"the cluster of installation {installation_id()}"


def render(
    cluster: Cluster, report: Report, settings: LogSettings, progress: Progress = lambda _done, _total: None
) -> Iterator[bytes]:
    """In constant memory. The report need not be saved, and gets its `cautions` and `incomplete`.

    It is about `cluster`, unless it names several.
    """
    clusters, until = clusters_in(report, cluster), report.until or report.created_at
    report.cautions, report.incomplete, parts = [], False, []
    for one in clusters:
        name = one.name if clusters[1:] else report.cluster
        scope = Scope(one, name, settings, report.namespaces, report.since, until)
        # Before the counting: what arrives in between is then announced as missing, and never the other way.
        arrived, missing = stored_until(one), not_arrived(scope)
        cautions = [*dict.fromkeys(missing), *never_seen(scope)]
        report.cautions += (f"{name}: {text}" if clusters[1:] else text for text in cautions)
        report.incomplete |= bool(missing)
        parts.append(part := _counting(_KINDS[report.kind](scope), progress))
        part.cautions[:0] = cautions
        if arrived and arrived < until:
            part.about.append(("Decisions had arrived up to", stamp(arrived)))
    content = combined(parts) if parts[1:] else parts[0]
    report.cluster, period = content.cluster, f"{stamp(report.since) or 'the beginning'} to {stamp(until)}"
    content.about[:0] = [
        ("Clusters" if parts[1:] else "Cluster", content.cluster),
        *([] if report.kind == Kind.COMPLIANCE else [("Period", period)]),
        ("Namespaces", "all" if report.namespaces is None else ", ".join(report.namespaces) or "none"),
        ("Requested", f"{stamp(report.created_at)} by {report.requested_by}".removesuffix(" by ")),
    ]
    # A PolicyReport is about one cluster, and names it.
    wholes = parts if report.format == Format.POLICY_REPORT else [content]
    return chain.from_iterable(map(WRITERS[report.format].write, wholes))


def clusters_in(report: Report, otherwise: Cluster) -> list[Cluster]:
    return list(Cluster.objects.filter(name__in=report.clusters)) if report.clusters else [otherwise]


def cover(report: Report, clusters: Sequence[Cluster]) -> Cluster:
    """Makes the report one of these. Gives the cluster to hand to `start_report` or `render`."""
    is_plain = [one.pk for one in clusters] == [FIRST_ID] and not is_fleet()
    report.clusters = None if is_plain else [one.name for one in clusters]
    return clusters[0]


def _counting(content: Content, progress: Progress) -> Content:
    entries = content.entries
    content.entries = lambda: _counted(entries(), None, progress)
    content.tables = [
        replace(table, rows=_counted(table.rows, table.total, progress)) if table.total else table
        for table in content.tables
    ]
    return content


def file_name(report: Report) -> str:
    return f"gatehouse-{report.kind}-{report.created_at:%Y%m%d-%H%M%S}.{WRITERS[report.format].suffix}"


def _counted(items: Iterable[Item], total: int | None, progress: Progress) -> Iterator[Item]:
    for done, item in enumerate(items):
        if done % PROGRESS_ROWS == 0:
            progress(done, total)
        yield item
