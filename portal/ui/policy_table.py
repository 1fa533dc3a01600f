"""The page with each policy's mode and violations across clusters."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse

from portal.overview.policy_table import Cell, PolicyRow, policy_rows, start
from portal.people.models import Role
from portal.ui.links import decisions_link, findings_link
from portal.ui.page import page, require
from portal.ui.picker import pick

CLUSTERS_A_PAGE = 12


def policy_table_view(request: HttpRequest) -> HttpResponse:
    access, picker, words = require(request, Role.VIEWER), pick(request), request.GET.get("q", "").strip()
    shown = Paginator(picker.chosen, CLUSTERS_A_PAGE).get_page(request.GET.get("page"))
    rows = [
        (row, [_linked(row, cell) for cell in row.cells])
        for row in policy_rows(list(shown), access)
        if words.casefold() in str(row.policy).casefold()
    ]
    context = {"picker": picker, "shown": shown, "rows": rows, "words": words}
    return page(request, "clusters/policies.html", "Policies across clusters", **context)


def _linked(row: PolicyRow, cell: Cell) -> tuple[Cell, str, str]:
    step, cluster = row.policy.short, cell.cluster.name
    violations = decisions_link(cluster=cluster, policy=step, outcome="fail", since=start())
    return cell, violations, findings_link(step, cluster=cluster)
