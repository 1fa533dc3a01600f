"""Where Gatehouse's findings differ from the violations that an engine lists in each policy's status.

Such a list is cut short. Past its end only the totals can be compared.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from admission.base.limits import Deadline
from admission.cluster.api import Api, path_of
from admission.cluster.discovery import discover
from admission.documents.identity import Identity
from admission.policies.family import Audit, Objection
from admission.registration.policy_kinds import POLICY_KINDS
from admission.releases.predecessors import predecessor_of
from portal.base.nul import without_nul
from portal.base.paging import each_row
from portal.cluster_policies.audits import objections_to
from portal.cluster_policies.models import Difference
from portal.clusters.models import Cluster
from portal.findings.models import Check, Subject, check_ids

NONE = "no result"

Place = tuple[str, str, str]


@dataclass
class Tally:
    differences: list[Difference] = field(default_factory=list)
    agreed: int = 0
    excluded: int = 0


def compare_audits(cluster: Cluster, api: Api, excluded: Collection[str]) -> Tally:
    """`excluded` are the namespaces that Gatehouse does not scan. Raises LookupFailed."""
    tally, passes = Tally(), None
    for engine, policy, audit in _audits(api):
        passes = _passes(cluster) if passes is None else passes
        ours = objections_to(cluster.pk, policy.full)
        found = list(_compare(audit, ours, excluded, tally))
        if audit and audit.total == len(audit.listed):
            tally.agreed += max(0, passes[policy.full] - sum(one.gatehouse == NONE for one in found))
        for one in found:
            one.cluster, one.engine, one.policy = cluster, engine, str(policy)
        tally.differences += found
    return tally


def _audits(api: Api) -> Iterator[tuple[str, Identity, Audit | None]]:
    seen = set()
    for served in discover(api, Deadline()).resources:
        engine, key = predecessor_of(served.group), (served.group, served.kind)
        if not (engine and engine.audit_in and key in POLICY_KINDS) or key in seen:
            continue
        seen.add(key)
        if POLICY_KINDS[key].crd.status.lists_violations:
            for page in api.pages(path_of(served.api_version, served.resource)):
                for obj in page.objects:
                    yield engine.name, Identity(*key, "", obj["metadata"]["name"]), engine.audit_in(obj)


def _compare(
    audit: Audit | None, ours: list[Objection], excluded: Collection[str], tally: Tally
) -> Iterator[Difference]:
    listed = audit.listed if audit else ()
    inside = [
        one for one in listed if (one.name if one.kind == "Namespace" else one.namespace) not in excluded
    ]
    theirs, found = _by_place(inside), _by_place(ours)
    tally.excluded += len(_by_place(listed)) - len(theirs)
    tally.agreed += len(theirs.keys() & found.keys())
    for place in sorted(theirs.keys() - found.keys()):
        yield _difference(place, "fail", NONE, "")
    if audit is None or audit.total == len(listed):
        for place in sorted(found.keys() - theirs.keys()):
            yield _difference(place, "pass" if audit else NONE, "fail", found[place])
    elif (total := audit.total - len(listed) + len(inside)) != len(ours):
        message = f"Its audit lists only {len(listed)} violations, so the totals are compared."
        if total > len(ours):
            message += " The rest may lie in namespaces that Gatehouse excludes."
        yield _difference(("", "", "(all objects)"), f"{total} in all", f"{len(ours)} in all", message)


def _by_place(objections: Collection[Objection]) -> dict[Place, str]:
    """Older audits give no API group."""
    return {(one.kind, one.namespace, one.name): one.message for one in objections}


def _difference(place: Place, theirs: str, ours: str, message: str) -> Difference:
    kind, namespace, name = map(without_nul, place)
    return Difference(
        kind=kind, namespace=namespace, name=name, kyverno=theirs[:16], gatehouse=ours, message=message
    )


def _passes(cluster: Cluster) -> Counter[str]:
    """How many objects pass each policy, by its full name."""
    policies = dict(Check.objects.filter(cluster=cluster, active=True).values_list("pk", "policy"))
    subjects = each_row(Subject.objects.filter(cluster=cluster, gone=False))
    return Counter(
        policy
        for subject in subjects
        for policy in {policies.get(one, "") for one in check_ids(subject.passed)}
    )
