"""The decisions of a period."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from django.db.models import Count, F, Q, QuerySet

from admission.offline.output.policy_report import report_result
from admission.rule import Status
from admission.values import without
from portal.findings.checked_rules import active_checks
from portal.log.ids import first_id_at
from portal.log.models import Decision, result_of
from portal.log.records import load_records
from portal.log.search import Search
from portal.log_display import export
from portal.log_display.reader import Reader
from portal.reports.content import Chart, Content, Entry, Scope, Table
from portal.reports.kinds.gaps import GAP_COLUMNS, gap_rows

RESULTS = ("allowed", "patched", "audited", "warned", "error", "denied")
MAX_BARS = 60

_FLAGS = ("allowed", "erred", "warned", "audited", "patched")
_STEPS = tuple(timedelta(minutes=minutes) for minutes in (1, 5, 15, 60, 360, 1440))
_COLUMNS = tuple(column for column in export.COLUMNS if column != "cluster")
"""The report names its cluster itself."""
_ON_A_PAGE = ("time", "result", "phase", "operation", "kind", "namespace", "name", "user", "message")


class Counts:
    """By result, over time and by namespace. They come from the decisions, so they agree with the list."""

    def __init__(self, scope: Scope) -> None:
        self.decisions = scope.limited(scope.cluster.decisions.all(), "namespace")
        start = first_id_at(scope.since) if scope.since else None
        self.search = Search(
            scope.cluster, self.decisions.alias(key=F("id")), start, first_id_at(scope.until)
        )
        self.by_time: dict[datetime, Counter[str]] = {}
        self.by_namespace: dict[str, Counter[str]] = defaultdict(Counter)
        self.by_step: dict[str, Counter[str]] = defaultdict(Counter)
        if first := self.search.page(1, newest_first=False).first():
            self._count(first.time, self.search.page(1, newest_first=True).get().time, scope)
        self.total = sum(self.by_time.values(), Counter[str]())

    def chart(self) -> Chart:
        bars = [(f"{time:%Y-%m-%d %H:%M}", [n[r] for r in RESULTS]) for time, n in self.by_time.items()]
        return Chart("Decisions over time (UTC)", RESULTS, bars, over_time=True)

    def _count(self, first: datetime, last: datetime, scope: Scope) -> None:
        needed = (last - first) / MAX_BARS
        step = next((step for step in _STEPS if step > needed), timedelta(days=needed.days + 1))
        midnight = first.replace(hour=0, minute=0, second=0, microsecond=0)
        time = midnight + (first - midnight) // step * step
        while time <= last:
            start, end = first_id_at(max(time, first)), first_id_at(min(time + step, scope.until))
            some = self.decisions.filter(id__gte=start, id__lt=end)
            self.by_time[time] = Counter()
            for namespace, result, number in _grouped(some, "namespace"):
                self.by_time[time][result] += number
                self.by_namespace[namespace][result] += number
            mentioning = some.filter(mentions__decision__gte=start, mentions__decision__lt=end)
            for name, result, number in _grouped(mentioning, "mentions__step"):
                self.by_step[name][result] += number
            time += step


def content(scope: Scope) -> Content:
    counts, gaps = Counts(scope), gap_rows(scope)
    total = counts.total.total()
    listed = (
        without(row, "cluster") for row in export.rows(counts.search, reader=Reader(scope.settings.redact))
    )
    return Content(
        "Decisions",
        scope.cluster_name,
        partial(_entries, counts, scope),
        cautions=["The log has gaps in this period."] if gaps else [],
        figures=[("Decisions", total), *((result.title(), counts.total[result]) for result in RESULTS)],
        charts=[
            counts.chart(),
            _ranked("Namespaces with the most decisions", counts.by_namespace),
            _ranked("Policies that acted most often, by the decision's result", counts.by_step),
        ],
        tables=[
            _summary("namespace", counts.by_namespace),
            _summary("policy", counts.by_step),
            Table("gap", "Gaps in the record", GAP_COLUMNS, gaps, flat=False),
            Table("decision", "Decisions", _COLUMNS, listed, total=total, page_columns=_ON_A_PAGE),
        ],
        flat_about=False,
    )


def _grouped(decisions: QuerySet[Decision], column: str) -> Iterator[tuple[str, str, int]]:
    for name, *flags, number in decisions.values_list(column, *_FLAGS).annotate(Count("id")).order_by():
        yield name, result_of(*flags), number


def _ranked(title: str, counts: dict[str, Counter[str]]) -> Chart:
    return Chart.of(title, RESULTS, sorted(counts.items(), key=lambda pair: (-pair[1].total(), pair[0])))


def _summary(column: str, counts: dict[str, Counter[str]]) -> Table:
    rows = [{column: name, **{r: n[r] for r in RESULTS}} for name, n in sorted(counts.items())]
    return Table(column, f"By {column}", (column, *RESULTS), rows, flat=False)


def _entries(counts: Counts, scope: Scope) -> Iterator[Entry]:
    """One for each rule that failed or erred."""
    annotations = {key: check.annotations for key, check in active_checks(scope.cluster).items()}
    eventful, reader = counts.search.decisions.filter(~Q(message="")), Reader(scope.settings.redact)
    for namespace in sorted(counts.by_namespace):
        pages = replace(counts.search, decisions=eventful.filter(namespace=namespace)).pages(100)
        for decision, record in (recorded for page in pages for recorded in load_records(page)):
            names = {"kind": decision.kind, "namespace": namespace, "name": decision.name}
            shared = {
                "resources": [{key: value for key, value in names.items() if value}],
                "properties": {"decision": decision.id.hex, "result": decision.result, "user": decision.user},
            }
            for found in reader.masked(decision, record)["results"]:
                if found["status"] in (Status.FAIL, Status.ERROR):
                    step, rule, seconds = found["step"], found["rule"], int(decision.time.timestamp())
                    written = annotations.get((step, found["policy"] or "", rule), {})
                    result = report_result(
                        step, rule, found["status"], found.get("message", ""), written, seconds
                    )
                    yield Entry(namespace, result | shared)
