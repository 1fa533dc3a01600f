"""How the objects in the cluster stand now: by policy, by namespace and by severity."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from django.db.models import Count

from admission.documents.annotations import SCORED
from admission.offline.output.policy_report import SEVERITIES, report_result
from admission.values import JsonObject
from portal.base.paging import each_row
from portal.clusters.models import Cluster
from portal.findings.models import UNRATED, Check, Finding, Subject, check_ids
from portal.findings.object_results import Reference
from portal.findings.scanning import failed_scan, last_scan
from portal.reports.content import Chart, Content, Entry, Scope, Table, stamp
from portal.store.releases import live_number

RESULTS = ("pass", "fail", "error")

_FINDING = ("namespace", "kind", "name", "policy", "rule", "severity", "mode", "result", "message")
_COLUMNS = (*_FINDING, "first_seen", "last_seen")


class Standing:
    """The counts of a cluster or of some of its namespaces, and the results by namespace."""

    def __init__(self, cluster: Cluster, namespaces: Sequence[str] | None = None) -> None:
        self.checks = Check.objects.filter(cluster=cluster, active=True).in_bulk()
        self.subjects = Subject.objects.filter(cluster=cluster, gone=False)
        self.findings = Finding.objects.filter(cluster=cluster, closed_at=None)
        if namespaces is not None:
            self.subjects = self.subjects.filter(namespace__in=namespaces)
            self.findings = self.findings.filter(subject__namespace__in=namespaces)
        self.by: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        for namespace, passed, number in self.subjects.values_list("namespace", "passed").annotate(
            Count("id")
        ):
            for check in check_ids(passed):
                self._add(namespace, check, "pass", number)
        for row in self.findings.values_list("subject__namespace", "rule", "result").annotate(Count("id")):
            self._add(*row)

    def findings_in(self, namespace: str) -> Iterator[Finding]:
        return each_row(self.findings.filter(subject__namespace=namespace).select_related("subject", "rule"))

    def results_in(self, namespace: str) -> Iterator[JsonObject]:
        """As a PolicyReport has them. The findings come first."""
        for one in self.findings_in(namespace):
            yield _result(one.subject, one.rule, one.result, one.message, one.last_seen.timestamp())
        for subject in each_row(self.subjects.filter(namespace=namespace)):
            for check in sorted(check_ids(subject.passed) & self.checks.keys()):
                yield _result(subject, self.checks[check], "pass", "", subject.seen_at.timestamp())

    def _add(self, namespace: str, check_id: int, result: str, number: int) -> None:
        if check := self.checks.get(check_id):
            self.by["policy"][check.step][result] += number
            self.by["namespace"][namespace][result] += number
            self.by["severity"][check.severity][result] += number
            self.by["summary"][namespace]["warn" if _only_warns(check, result) else result] += number


def content(scope: Scope) -> Content:
    standing, scan = Standing(scope.cluster, scope.namespaces), last_scan(scope.cluster)
    total = sum(standing.by["severity"].values(), Counter[str]())
    found = total["fail"] + total["error"]
    groups = {column: _ranked(column, standing.by[column]) for column in ("severity", "policy", "namespace")}
    rows = (
        _row(one) for namespace in sorted(standing.by["namespace"]) for one in standing.findings_in(namespace)
    )
    return Content(
        "Compliance",
        scope.cluster_name,
        partial(_entries, standing),
        about=[
            ("Release", str(live_number(scope.cluster))),
            ("Last scan", stamp(scan.finished_at) if scan else "none"),
        ],
        cautions=_cautions(scan.result if scan else None, scope),
        figures=[
            ("Objects", standing.subjects.count()),
            ("Checks passed", _share(total) or "none made"),
            ("Failing", total["fail"]),
            ("Errors", total["error"]),
        ],
        charts=[Chart.of(f"Results by {column}", RESULTS, counts) for column, counts in groups.items()],
        tables=[
            *(_summary(column, counts) for column, counts in groups.items()),
            Table("finding", "Open findings", _COLUMNS, rows, total=found, page_columns=_COLUMNS[:-1]),
        ],
    )


def _cautions(scan: JsonObject | None, scope: Scope) -> list[str]:
    cautions = []
    if failed := failed_scan(scope.cluster):
        cautions.append(f"The last scan failed at {stamp(failed.finished_at)}, so findings may be old.")
    if scan is None:
        text = "The cluster has not been scanned, so only objects that came through admission are counted."
        return [*cautions, text]
    cautions += [f"{resource} could not be listed: {why}" for resource, why in scan["not_listed"].items()]
    if scan["release"] != live_number(scope.cluster):
        cautions.append(f"The last scan used release {scan['release']}.")
    if excluded := list(filter(scope.shows, scan["excluded"])):
        cautions.append(f"These namespaces are excluded, and not scanned: {', '.join(excluded)}.")
    return cautions


def _ranked(column: str, counts: dict[str, Counter[str]]) -> list[tuple[str, Counter[str]]]:
    def rank(pair: tuple[str, Counter[str]]) -> Any:
        name, n = pair
        return (*SEVERITIES, UNRATED).index(name) if column == "severity" else (n["pass"] - n.total(), name)

    return sorted(counts.items(), key=rank)


def _share(counts: Counter[str]) -> str:
    """Rounded down, so that 100% means all."""
    return f"{1000 * counts['pass'] // counts.total() / 10:g}%" if counts.total() else ""


def _summary(column: str, counts: list[tuple[str, Counter[str]]]) -> Table:
    rows = [{column: name, **{r: n[r] for r in RESULTS}, "passed": _share(n)} for name, n in counts]
    return Table(column, f"By {column}", (column, *RESULTS, "passed"), rows)


def _row(one: Finding) -> JsonObject:
    subject, check = one.subject, one.rule
    names = (subject.namespace, subject.kind, subject.name, check.step, check.rule, check.severity)
    values = (*names, one.mode, one.result, one.message, stamp(one.first_seen), stamp(one.last_seen))
    return dict(zip(_COLUMNS, values, strict=True))


def _only_warns(check: Check, result: str) -> bool:
    return result == "fail" and check.annotations.get(SCORED) == "false"


def _result(subject: Subject, check: Check, result: str, message: str, seconds: float) -> JsonObject:
    about = Reference._make(getattr(subject, name) for name in Reference._fields)
    verdict = "warn" if _only_warns(check, result) else result
    entry = report_result(check.step, check.rule, verdict, message, check.annotations, int(seconds))
    return entry | {"resources": [about.to_json()]}


def _entries(standing: Standing) -> Iterator[Entry]:
    for namespace in sorted(standing.by["namespace"]):
        yield from (Entry(namespace, result) for result in standing.results_in(namespace))
