"""`gatehouse scan`: judge the objects that exist, and bring the findings up to date."""

import click

from admission.base.terminal import single_line
from admission.base.wording import count
from admission.cluster.connection import Connection
from portal.config import config
from portal.flags.cluster import cluster_options
from portal.flags.database import data_dir_option, open_store
from portal.flags.errors import BadInput, warn


@click.command("scan")
@data_dir_option
@cluster_options
@click.option("--queue", is_flag=True, help="Leave it to the running workers, and return at once.")
def command(connection: Connection, queue: bool) -> None:
    """Scan the cluster with the live release, and print the open findings. It writes nothing there.

    Exit status 1 means that a finding is open, or that a kind could not be listed.
    """
    if not queue and not connection.has_cluster:
        raise BadInput(
            "give --kubeconfig or --in-cluster to scan from here, or --queue to have a worker scan"
        )
    open_store()
    from portal.base.paging import each_row
    from portal.clusters.context import context_of
    from portal.clusters.models import only_cluster
    from portal.findings.models import SCAN_JOB, Finding
    from portal.findings.scanning import start_scan
    from portal.jobs.models import Job
    from portal.people.access import local_access
    from portal.scheduling.foreground import run_here
    from portal.store.server_flags import with_known_hosts

    if queue:
        click.echo(f"Queued {start_scan(local_access().name, cluster=only_cluster())}.")
        return
    config.use_connection(with_known_hosts(context_of(only_cluster(), connection)).connection)
    job = run_here("scans", SCAN_JOB, cluster=only_cluster(), by=local_access().name)
    if job.state != Job.State.DONE:
        raise BadInput(single_line(job.error) or "the scan was interrupted; run it again to go on")
    found = Finding.objects.filter(cluster=only_cluster(), closed_at=None).select_related("subject", "rule")
    for one in each_row(found, "subject__namespace", "subject__kind", "subject__name", "rule_id"):
        click.echo(single_line(f"{one.result}: {one.subject}: [{one.rule}] {one.message}"))
    warn(*(f"{resource} could not be listed: {why}" for resource, why in job.result["not_listed"].items()))
    objects, total = count(job.result["objects"], "object"), found.count()
    click.echo(f"Scanned {objects} with release {job.result['release']}: {count(total, 'open finding')}.")
    if total or job.result["not_listed"]:
        raise SystemExit(1)
