"""Run the checks, on a store that follows the cluster."""

from collections.abc import Callable

from django.utils import timezone

from admission.base.errors import Invalid, LookupFailed, describe
from admission.cluster.api import Api
from portal.cluster_policies.models import Preflight
from portal.cluster_policies.preflight import namespaces, objects, policies, registries
from portal.cluster_policies.preflight.checklist import Answer, Check
from portal.cluster_policies.preflight.survey import Survey
from portal.clusters.context import ClusterContext
from portal.clusters.models import Cluster

JOB = "preflight"

_CHECKS: dict[str, tuple[str, Callable[[Survey], Answer]]] = {
    "kinds": ("Gatehouse runs every kind in use", policies.kinds),
    "policies": ("Every policy and exception can be published", policies.documents),
    "permissions": ("Policies have the rights, hosts and Secrets that they need", policies.permissions),
    "registries": ("The clouds' registries have a login", registries.logins),
    "findings": ("Both engines find the same", policies.findings),
    "generated": ("Generated objects are adopted", objects.generated),
    "expiring": ("Objects with a time to live will be deleted", objects.expiring),
    "namespaces": ("Excluded namespaces stay excluded", namespaces.namespaces),
    "requests": ("Policies see the operations that they did", policies.requests),
}


def run_checks(context: ClusterContext, expiring_kinds: tuple[str, ...]) -> list[Check]:
    """Raises LookupFailed if the apiserver is away."""
    with Api(context.connection) as api:
        survey = Survey(context, api, expiring_kinds)
        if not survey.engines:
            # "Ready" would be taken for the answer about the cluster that was meant.
            cause = "it has no CRD of Kyverno or Gatekeeper, so there is nothing to move"
            obstacle = describe("The cluster", cause, "check that this is the cluster that you meant")
            return [Check.of("engines", "The cluster has an engine to move from", Answer([obstacle]))]
        return [_checked(survey, name, title, ask) for name, (title, ask) in _CHECKS.items()]


def _checked(survey: Survey, name: str, title: str, ask: Callable[[Survey], Answer]) -> Check:
    try:
        return Check.of(name, title, ask(survey))
    except (LookupFailed, Invalid) as error:
        return Check.of(name, title, Answer(note=f"It cannot be checked: {error}", is_known=False))


def keep(cluster: Cluster, release: int, checks: list[Check]) -> None:
    """For the portal, whose account may not read all this."""
    fields = {"checks": [check._asdict() for check in checks], "release": release, "made_at": timezone.now()}
    Preflight.objects.update_or_create(fields, cluster=cluster)
