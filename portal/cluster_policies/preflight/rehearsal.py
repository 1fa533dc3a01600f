"""Shadow mode in short, on an empty store, for a cluster that no server follows."""

from admission.base.errors import LookupFailed
from admission.cluster.api import Api
from portal.cluster_policies.models import Progress
from portal.cluster_policies.polling import bring_in_line
from portal.cluster_policies.reading import read_cluster
from portal.cluster_policies.shadow import set_shadow
from portal.clusters.context import ClusterContext
from portal.findings.models import SCAN_JOB
from portal.jobs.models import Job
from portal.scheduling.foreground import run_here
from portal.store.server_flags import remember_flags


def rehearse(context: ClusterContext) -> None:
    """Takes the cluster's policies in, and scans with them. Raises LookupFailed or Invalid."""
    remember_flags(context)
    set_shadow(context, True)
    with Api(context.connection) as api:
        snapshot = read_cluster(api, context.options)
        progress = Progress(cluster=context.cluster, trouble="; ".join(snapshot.errors[:3]))
        bring_in_line(context, api, snapshot, progress)
    scan = run_here("scans", SCAN_JOB, cluster=context.cluster, by="preflight")
    if scan.state != Job.State.DONE:
        raise LookupFailed(f"the scan failed: {scan.error}")
