"""The overview, as unfold's dashboard."""

from functools import partial
from typing import Any

from django.http import HttpRequest

from portal.clusters.models import only_cluster
from portal.log.models import HourlyCalls
from portal.overview.checks import State
from portal.overview.coverage import doubts
from portal.overview.figures import SPANS, Figures, figures
from portal.overview.health import health
from portal.people.access import access_of
from portal.store.editing import visible_changes
from portal.store.models import Entry
from portal.store.releases import live_number
from portal.ui.charts import latency_chart, verdict_chart
from portal.ui.links import decisions_link


def dashboard(request: HttpRequest, context: dict[str, Any]) -> dict[str, Any]:
    access, cluster = access_of(request.user), only_cluster()
    found = figures(cluster, access, request.GET.get("span", ""))
    checks = health(cluster) if access.can_see("") else []
    told = {check.name for check in doubts(cluster)}  # by the banner
    return context | {
        "title": "Overview",
        "access": access,
        "spans": {key: title for key, (title, *_) in SPANS.items()},
        "figures": found,
        "verdicts": verdict_chart(found),
        "latency": latency_chart(found),
        "health": checks,
        "headlines": [
            check
            for check in checks
            if check.overrules or (check.state != State.OK and check.name not in told)
        ],
        **_linked(found),
        "live": live_number(cluster),
        "drafts": len(visible_changes(access)),
        "has_documents": access.narrow_entries(Entry.objects.all()).exists(),
        "has_calls": access.narrow(HourlyCalls.objects.filter(cluster=cluster)).exists(),
    }


def _linked(found: Figures) -> dict[str, Any]:
    """Each number with the search that lists what it counts."""
    link = partial(decisions_link, since=found.total.start)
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
