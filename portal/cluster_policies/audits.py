"""Each policy's open findings, for a status that lists them."""

from collections.abc import Mapping
from functools import lru_cache

from django.db.models import Count, Max, QuerySet

from admission.base.wording import kube_time
from admission.documents.identity import Identity
from admission.policies.family import Audit, Objection
from portal.clusters.models import Cluster
from portal.findings.models import Finding
from portal.findings.scanning import is_current, last_scan

_OBJECT = ("subject__group", "subject__version", "subject__kind", "subject__namespace", "subject__name")


def audits_of(cluster: Cluster, limits: Mapping[Identity, int]) -> dict[Identity, Audit]:
    """`limits` say how many to list. Until the live release has been scanned, a zero would be a guess."""
    if not limits or not (scan := last_scan(cluster)) or not is_current(cluster, scan):
        return {}
    time = kube_time(scan.finished_at)
    findings = _open(cluster.pk).filter(rule__policy__in=[policy.full for policy in limits])
    rows = findings.order_by().values_list("rule__policy").annotate(Count("id"), Max("last_seen"))
    states = {policy: tuple(state) for policy, *state in rows}
    return {
        policy: Audit(time, *_counted(cluster.pk, policy.full, limit, states[policy.full]))
        if policy.full in states
        else Audit(time, 0, ())
        for policy, limit in limits.items()
    }


def objections_to(cluster_id: int, policy: str) -> list[Objection]:
    """`policy` is a full name. A finding can hold several."""
    rows = _open(cluster_id).filter(rule__policy=policy).order_by(*_OBJECT, "rule__rule")
    return [
        Objection(group, version, kind, namespace, name, text, mode)
        for group, version, kind, namespace, name, message, violations, mode in rows.values_list(
            *_OBJECT, "message", "violations", "mode"
        )
        for text in (violations or message).split("\n")
    ]


@lru_cache(maxsize=1024)
def _counted(cluster_id: int, policy: str, limit: int, state: object) -> tuple[int, tuple[Objection, ...]]:
    """`state` changes with the findings, so that they are read again only then."""
    found = objections_to(cluster_id, policy)
    return len(found), tuple(found[:limit])


def _open(cluster_id: int) -> QuerySet[Finding]:
    return Finding.objects.filter(cluster_id=cluster_id, closed_at=None)
