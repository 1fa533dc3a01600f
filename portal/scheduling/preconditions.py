"""What keeps a job from running: the wrong cluster, or a database that lacks the release in force."""

from admission.base.errors import PolicyError
from admission.cluster.identity import Unidentified
from portal.clusters.context import context_of
from portal.clusters.models import Cluster
from portal.registration import lost_releases
from portal.registration.cluster_identity import OtherCluster, check_home

_ACT_ON_THE_RELEASE = frozenset(
    {"follow", "recheck", "generate", "generate-sync", "generate-reconcile", "policy-reports"}
    | {"cleanup", "cleanup-ttl"}
)
"""They would publish, or change the cluster to suit a release that is not the one in force."""

_NEED_NO_CLUSTER = frozenset(
    {"register", "probe", "certificates", "findings", "audit", "replay", "replay-part", "future-stamps"}
    | {"report", "report-schedules", "log-retention", "findings-retention", "report-retention"}
    | {"findings-removed-rules", "cleanup-retention", "heartbeat", "report-repeats", "log-rule-index"}
)
"""They have work to do, or something to report, while the apiserver is away."""


def is_paused(cluster: Cluster, name: str) -> bool:
    return name in _ACT_ON_THE_RELEASE and lost_releases.pending(cluster).exists()


def obstacle(cluster: Cluster, name: str) -> Exception | None:
    try:
        check_home(context_of(cluster))
    except OtherCluster as error:
        return error
    except Unidentified as error:
        if name not in _NEED_NO_CLUSTER:
            return error
    if is_paused(cluster, name):
        return PolicyError("it waits until the lost release has been imported or discarded")
    return None
