"""From an order to a report's bytes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from admission.spool.settings import LogSettings
from admission.values import JsonObject
from portal.clusters.models import Cluster
from portal.findings.scanning import last_scan
from portal.registration.silences import stored_until
from portal.reports.cautions import never_seen, not_arrived
from portal.reports.content import Content, Scope, stamp
from portal.reports.formats import WRITERS
from portal.reports.kinds import compliance, decisions, evidence
from portal.reports.models import Kind, Report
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
    """The one that is given, or the name or address under which the cluster was last scanned."""
    scanned: JsonObject = scan.result if (scan := last_scan(cluster)) else {}
    name = given or scanned.get("cluster")
    return name or f"the cluster of installation {installation_id()}"


def render(
    cluster: Cluster, report: Report, settings: LogSettings, progress: Progress = lambda _done, _total: None
) -> Iterator[bytes]:
    """In constant memory. The report need not be saved, and gets its `cautions` and `incomplete`."""
    scope = Scope(
        cluster, report.cluster, settings, report.namespaces, report.since, report.until or report.created_at
    )
    # Before the counting: what arrives in between is then announced as missing, and never the other way.
    arrived, missing = stored_until(cluster), not_arrived(scope)
    report.cautions, report.incomplete = [*dict.fromkeys(missing), *never_seen(scope)], bool(missing)
    content = _KINDS[report.kind](scope)
    content.cautions[:0] = report.cautions
    if arrived and arrived < scope.until:
        content.about.append(("Decisions had arrived up to", stamp(arrived)))
    period = f"{stamp(scope.since) or 'the beginning'} to {stamp(scope.until)}"
    content.about[:0] = [
        ("Cluster", scope.cluster_name),
        *([] if report.kind == Kind.COMPLIANCE else [("Period", period)]),
        ("Namespaces", "all" if scope.namespaces is None else ", ".join(scope.namespaces) or "none"),
        ("Requested", f"{stamp(report.created_at)} by {report.requested_by}".removesuffix(" by ")),
    ]
    entries = content.entries
    content.entries = lambda: _counted(entries(), None, progress)
    content.tables = [
        replace(table, rows=_counted(table.rows, table.total, progress)) if table.total else table
        for table in content.tables
    ]
    return WRITERS[report.format].write(content)


def file_name(report: Report) -> str:
    return f"gatehouse-{report.kind}-{report.created_at:%Y%m%d-%H%M%S}.{WRITERS[report.format].suffix}"


def _counted(items: Iterable[Item], total: int | None, progress: Progress) -> Iterator[Item]:
    for done, item in enumerate(items):
        if done % PROGRESS_ROWS == 0:
            progress(done, total)
        yield item
