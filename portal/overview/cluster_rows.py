"""The overview's row for each cluster."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Count

from portal.clusters.models import Cluster
from portal.findings.models import Finding
from portal.overview.checks import Check, State
from portal.overview.figures import Figures
from portal.overview.health import health_of_each
from portal.people.access import Access

_WORST_FIRST = (State.FAILING, State.UNKNOWN, State.OK, None)


@dataclass(frozen=True)
class ClusterRow:
    cluster: Cluster
    checks: list[Check]
    """Empty for a person who is limited to namespaces, and for a cluster that was removed."""
    denials: int
    open_findings: int

    @property
    def state(self) -> State | None:
        """That of its worst check."""
        return min((check.state for check in self.checks), key=_WORST_FIRST.index, default=None)

    @property
    def notable(self) -> list[Check]:
        """What is not ok, and the holds, the worst first."""
        found = (check for check in self.checks if check.state != State.OK or check.overrules)
        return sorted(found, key=lambda check: _WORST_FIRST.index(check.state))


def cluster_rows(clusters: Sequence[Cluster], access: Access, figures: Figures) -> list[ClusterRow]:
    """The worst first, and otherwise in the order given."""
    checks = health_of_each(clusters) if access.can_see("") else {}
    findings = Finding.objects.filter(cluster__in=clusters, closed_at=None)
    counts = dict(access.narrow(findings, "subject__namespace").values_list("cluster").annotate(Count("pk")))
    rows = (
        ClusterRow(one, checks.get(one, []), figures.denials.get(one.pk, 0), counts.get(one.pk, 0))
        for one in clusters
    )
    return sorted(rows, key=lambda row: _WORST_FIRST.index(row.state))
