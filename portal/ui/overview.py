"""The overview, as unfold's dashboard."""

from functools import partial
from typing import Any

from django.http import HttpRequest

from portal.log.models import HourlyCalls
from portal.overview.checks import State
from portal.overview.cluster_rows import cluster_rows
from portal.overview.coverage import doubts
from portal.overview.figures import Figures, figures, span_titles
from portal.people.access import access_of
from portal.store.models import Entry, Rollout
from portal.store.releases import open_rollout, shared_number
from portal.ui.charts import latency_chart, verdict_chart
from portal.ui.links import decisions_link
from portal.ui.picker import pick
from portal.ui.store.publish import writable_changes
from portal.visibility import may_see


def dashboard(request: HttpRequest, context: dict[str, Any]) -> dict[str, Any]:
    access, picker = access_of(request.user), pick(request)
    found = figures(picker.chosen, access, request.GET.get("span", ""))
    rows = cluster_rows(picker.chosen, access, found)
    checks = [] if picker.has_several else rows[0].checks
    told = (
        {check.name for why in doubts(picker.chosen).values() for check in why} if checks else ()
    )  # by the banner
    return context | {
        "picker": picker if access.can_view else None,
        "clusters": [
            (row, decisions_link(cluster=row.cluster.name, since=found.total.start, result="denied"))
            for row in (rows if picker.has_several else ())
        ],
        "rollout": open_rollout() if may_see(access, Rollout) else None,
        "unwell": sum(row.state not in (None, State.OK) for row in rows),
        "title": "Overview",
        "access": access,
        "spans": span_titles(),
        "figures": found,
        "verdicts": verdict_chart(found),
        "latency": latency_chart(found),
        "health": checks,
        "headlines": [
            check
            for check in checks
            if check.overrules or (check.state != State.OK and check.name not in told)
        ],
        **_linked(found, picker.names),
        "live": shared_number() if picker.has_several else picker.cluster.live_number,
        "drafts": len(writable_changes(access)),
        "has_documents": access.narrow_entries(Entry.objects.all()).exists(),
        "has_calls": access.narrow(HourlyCalls.objects.filter(cluster__in=picker.chosen)).exists(),
    }


def _linked(found: Figures, clusters: list[str]) -> dict[str, Any]:
    """Each number with the search that lists what it counts."""
    link = partial(decisions_link, cluster=clusters, since=found.total.start)
    tiles = [(word.title(), number, link(result=word)) for word, number in found.matching.items()]
    by_namespace = ("denied", "warned", "audited")
    return {
        "tiles": [("Decisions", found.total.calls, link()), *tiles],
        "violations": [
            row | {"link": link(policy=row["step"], rule=row["rule"], mode=row["mode"], outcome="fail")}
            for row in found.violations
        ],
        "namespaces": [
            (
                row["namespace"],
                [(w, row[w], link(namespace=row["namespace"], result=w)) for w in by_namespace],
            )
            for row in found.namespaces
        ],
    }
