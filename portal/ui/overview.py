"""The overview, as unfold's dashboard."""

from typing import Any

from django.http import HttpRequest

from portal.clusters.models import only_cluster
from portal.log.models import HourlyCalls
from portal.overview.figures import SPANS, figures
from portal.overview.health import health
from portal.people.access import access_of
from portal.store.editing import visible_changes
from portal.store.models import Entry
from portal.store.releases import live_number
from portal.ui.charts import latency_chart, verdict_chart


def dashboard(request: HttpRequest, context: dict[str, Any]) -> dict[str, Any]:
    access, cluster = access_of(request.user), only_cluster()
    found = figures(cluster, access, request.GET.get("span", ""))
    return context | {
        "title": "Overview",
        "access": access,
        "spans": {key: title for key, (title, *_) in SPANS.items()},
        "figures": found,
        "verdicts": verdict_chart(found),
        "latency": latency_chart(found),
        "health": health(cluster, access),
        "live": live_number(cluster),
        "drafts": len(visible_changes(access)),
        "has_documents": access.narrow_entries(Entry.objects.all()).exists(),
        "has_calls": access.narrow(HourlyCalls.objects.filter(cluster=cluster)).exists(),
    }
