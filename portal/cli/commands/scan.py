"""`gatehouse scan`: judge the objects that exist, and bring the findings up to date."""

from typing import TYPE_CHECKING

import click

from admission.base.terminal import single_line
from admission.base.wording import count
from admission.cluster.connection import Connection
from portal.config import config
from portal.flags.chosen_clusters import chosen_clusters, clusters_option
from portal.flags.cluster import cluster_options
from portal.flags.database import data_dir_option, open_store
from portal.flags.errors import BadInput, warn

if TYPE_CHECKING:
    from portal.clusters.models import Cluster


@click.command("scan")
@data_dir_option
@cluster_options
@clusters_option
@click.option("--queue", is_flag=True, help="Leave it to the running workers, and return at once.")
def command(connection: Connection, cluster_names: tuple[str, ...], queue: bool) -> None:
    """Scan the cluster with the live release, and print the open findings. It writes nothing there.

    Exit status 1 means that a finding is open, or that a kind could not be listed.
    """
    if not (queue or connection.has_cluster or config.fleet.kubeconfig_dir):
        raise BadInput(
            "give --kubeconfig or --in-cluster to scan from here, or --queue to have a worker scan"
        )
    open_store()
    from portal.clusters.context import context_of
    from portal.clusters.models import FIRST_ID, only_cluster
    from portal.findings.scanning import start_scans
    from portal.people.access import local_access
    from portal.store.server_flags import with_known_hosts

    clusters = chosen_clusters(cluster_names)
    if queue:
        jobs = start_scans(local_access().name, clusters)
        for job in jobs:
            click.echo(f"Queued {job} in {job.cluster}." if clusters[1:] else f"Queued {job}.")
        left_out = [one for one in clusters if all(job.cluster_id != one.pk for job in jobs)]
    else:
        config.use_connection(with_known_hosts(context_of(only_cluster(), connection)).connection)
        left_out = [one for one in clusters if not context_of(one).connection.has_cluster]
        if left_out and (cluster_names or left_out == clusters):
            own = left_out[0].pk == FIRST_ID
            way = "give --kubeconfig" if own else f"put {left_out[0]}.yaml into GATEHOUSE_KUBECONFIG_DIR"
            raise BadInput(f"there is no kubeconfig for {left_out[0]} here; {way}, or give --queue")
    warn(*(f"{one} is not scanned, for lack of a kubeconfig" for one in left_out))
    reached = [] if queue else [one for one in clusters if one not in left_out]
    are_clean = [_scan(one, f"{one}: " if clusters[1:] else "") for one in reached]
    if not all(are_clean):
        raise SystemExit(1)


def _scan(cluster: "Cluster", lead: str) -> bool:
    """Whether it saw everything and found nothing. `lead` begins each line."""
    from portal.base.paging import each_row
    from portal.findings.models import SCAN_JOB, Finding
    from portal.jobs.models import Job
    from portal.people.access import local_access
    from portal.scheduling.foreground import run_here

    job = run_here("scans", SCAN_JOB, cluster=cluster, by=local_access().name)
    if job.state != Job.State.DONE:
        raise BadInput(lead + (single_line(job.error) or "the scan was interrupted; run it again to go on"))
    found = Finding.objects.filter(cluster=cluster, closed_at=None).select_related("subject", "rule")
    for one in each_row(found, "subject__namespace", "subject__kind", "subject__name", "rule_id"):
        click.echo(single_line(f"{lead}{one.result}: {one.subject}: [{one.rule}] {one.message}"))
    not_listed = job.result["not_listed"]
    warn(*(f"{lead}{resource} could not be listed: {why}" for resource, why in not_listed.items()))
    objects, total = count(job.result["objects"], "object"), found.count()
    click.echo(
        f"{lead}Scanned {objects} with release {job.result['release']}: {count(total, 'open finding')}."
    )
    return not (total or not_listed)
