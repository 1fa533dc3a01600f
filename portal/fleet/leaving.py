"""Take a removed cluster's hooks away."""

from datetime import timedelta

from django.utils import timezone

from admission.cluster.api import Api
from admission.registration.removal import remove
from portal.clusters.agents.models import Agent
from portal.clusters.context import ClusterContext
from portal.registration.cluster_identity import home_uid
from portal.store.installation import installation_id

SETTLING = timedelta(minutes=1)
"""For a registration that was under way, and for an agent to hear of the removal, and stop repairing."""


def is_leaving(context: ClusterContext) -> bool:
    return bool(context.agent and context.agent.leaving and context.connection.has_cluster)


def take_hooks_away(context: ClusterContext) -> list[str]:
    """Gives what was removed. Raises LookupFailed."""
    cluster, removed = context.cluster, []
    if not (cluster.removed_at and is_leaving(context)):
        return []
    if home_uid(cluster):  # or nothing was registered, or it has joined again under another name
        with Api(context.connection) as api:
            removed = remove(api, installation_id())
    if not removed and timezone.now() - cluster.removed_at > SETTLING:
        Agent.objects.filter(cluster=cluster).update(leaving=False)
    return removed
