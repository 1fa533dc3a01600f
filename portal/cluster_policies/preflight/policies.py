"""Whether the cluster's policies run here, have what they need, and find what they did."""

import pkgutil
from dataclasses import replace

from admission.base.errors import describe
from admission.base.wording import count
from admission.registration.policy_kinds import POLICY_KINDS
from admission.releases.families import FAMILIES
from portal.cluster_policies.kyverno_comparison import tally_of
from portal.cluster_policies.models import Applied, Difference, Progress, Unready
from portal.cluster_policies.preflight.checklist import Answer
from portal.cluster_policies.preflight.survey import Survey, title_of
from portal.cluster_policies.reading import served_as
from portal.findings.models import Check
from portal.findings.scanning import is_current, last_scan
from portal.store.checks import lacking_in
from portal.store.releases import in_shadow

_FINE = (Applied.State.PUBLISHED, Applied.State.UNREADY)
"""The second is a matter of permissions."""


def kinds(survey: Survey) -> Answer:
    """Objects that the old engine acts on, of kinds that Gatehouse does not follow."""
    found = []
    for served in survey.listable:
        families = [one for one in FAMILIES if one.predecessor and served.group in one.groups]
        if not families or any(served.kind in one.records for one in FAMILIES):
            continue
        if (known := POLICY_KINDS.get((served.group, served.kind))) is None:
            why = "Gatehouse does not run this kind", "replace it, or delete it"
        elif served_as(known, survey.discovery) is None:
            why = f"Gatehouse does not read {served.api_version}", "upgrade its CRD"
        else:
            continue
        found += [
            describe(title_of(obj), *why) for obj in survey.objects(served.api_version, served.resource)
        ]
    return Answer(found)


def documents(survey: Survey) -> Answer:
    cluster = survey.context.cluster
    rows = Applied.objects.filter(cluster=cluster)
    trouble = Progress.objects.filter(cluster=cluster).values_list("trouble", flat=True).first()
    found = [f"{row}: {row.message}" for row in rows.exclude(state__in=_FINE)]
    note = f"Looked at {count(rows.count(), 'object')}."
    return Answer(filter(None, (trouble, *found)), note)


def requests(survey: Survey) -> Answer:
    return Answer(
        obstacle
        for engine in survey.engines
        if engine.unchecked_requests
        for obstacle in pkgutil.resolve_name(engine.unchecked_requests)(
            survey.hooks_of(engine), survey.release
        )
    )


def permissions(survey: Survey) -> Answer:
    """The workers have asked with their own accounts and flags, which a command may not have."""
    context = survey.context
    # An API that the cluster lacks is missed by the old engine too.
    lacks = (replace(lack, unserved=()) for lack in lacking_in(context, survey.release))
    found = [message for lack in lacks for message in lack.messages()]
    found += Unready.objects.filter(cluster=context.cluster).values_list("message", flat=True)
    own = context.connection.own
    accounts = ", ".join(sorted({own.webhook_account, own.worker_account} - {""}))
    return Answer(found, f"Asked for {accounts or 'the user of this connection to the cluster'}.")


def findings(survey: Survey) -> Answer:
    cluster = survey.context.cluster
    if not in_shadow(cluster):
        return Answer(note="Gatehouse enforces already. Findings are compared in shadow mode.")
    if not is_current(cluster, scan := last_scan(cluster)) or scan is None:
        return Answer(note="The live release has not been scanned yet.", is_known=False)
    if not Check.objects.filter(cluster=cluster, active=True).exists():
        return Answer(note="No policy checks existing objects.")
    tally = tally_of(cluster, survey.api)
    unlisted = (
        describe(resource, f"the scan cannot list them: {why}", "grant that to the workers' account")
        for resource, why in scan.result.get("not_listed", {}).items()
    )
    note = f"Results that agree: {tally.agreed}; that differ: {len(tally.differences)}."
    return Answer((*unlisted, *map(_worded, tally.differences)), note)


def _worded(one: Difference) -> str:
    rule, name = "/".join(filter(None, (one.policy, one.rule))), f"{one.namespace}/{one.name}".lstrip("/")
    results = f"{one.engine} has {one.kyverno}, and Gatehouse has {one.gatehouse}"
    return f"{rule} on {f'{one.kind} {name}'.strip()}: {results}" + (one.message and f" ({one.message})")
