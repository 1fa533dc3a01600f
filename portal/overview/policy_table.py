"""Each policy's mode and violations, in each cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count, Sum
from django.utils import timezone

from admission.base.errors import Invalid
from admission.documents.identity import Identity
from admission.documents.kinds import Role
from portal.clusters.models import Cluster
from portal.findings.models import Finding
from portal.log.models import HourlyFindings
from portal.people.access import Access
from portal.store.in_force import Acting, Standing, standings
from portal.store.models import Entry
from portal.store.releases import live_release

PERIOD = timedelta(days=7)


@dataclass(frozen=True)
class Cell:
    cluster: Cluster
    modes: list[Acting] | None
    """Empty where it is not in force, and None if the cluster's release does not load here."""
    violations: int
    """How often one of its rules has failed a request since `start`, in any mode."""
    open_findings: int


@dataclass(frozen=True)
class PolicyRow:
    policy: Identity
    cells: list[Cell]

    @property
    def differs(self) -> bool:
        return any(cell.modes != self.cells[0].modes for cell in self.cells)


def start() -> datetime:
    """A full hour, as the log's counts begin with one."""
    return (timezone.now() - PERIOD).replace(minute=0, second=0, microsecond=0)


def policy_rows(clusters: Sequence[Cluster], access: Access) -> list[PolicyRow]:
    """For each policy that is live in one of them. Documents of one name share a row."""
    by_release = {cluster.live_number: cluster for cluster in clusters}
    live = {number: _standings(cluster) for number, cluster in by_release.items()}
    failed = HourlyFindings.objects.filter(cluster__in=clusters, hour__gte=start(), what="fail")
    findings = Finding.objects.filter(cluster__in=clusters, closed_at=None)
    violations, open_findings = (
        {(cluster, policy): int(number) for cluster, policy, number in rows}
        for rows in (
            access.narrow(failed).values_list("cluster", "policy").annotate(Sum("count")),
            access.narrow(findings, "subject__namespace")
            .values_list("cluster", "rule__policy")
            .annotate(Count("pk")),
        )
    )

    def cell(cluster: Cluster, policy: Identity) -> Cell:
        found, key = live[cluster.live_number], (cluster.pk, policy.full)
        modes = None if found is None else found[policy].modes if policy in found else []
        return Cell(cluster, modes, violations.get(key, 0), open_findings.get(key, 0))

    readable = dict.fromkeys(
        one.identity for one in access.narrow_entries(Entry.objects.filter(role=Role.POLICY))
    )
    rows = (PolicyRow(policy, [cell(cluster, policy) for cluster in clusters]) for policy in readable)
    return [row for row in rows if any(one.modes != [] for one in row.cells)]


def _standings(cluster: Cluster) -> dict[Identity, Standing] | None:
    try:
        return standings(live_release(cluster))
    except Invalid:
        return None
