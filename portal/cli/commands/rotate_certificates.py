"""`gatehouse rotate-certificates`: a new CA and a new certificate, now."""

import time

import click

from portal.flags.database import data_dir_option, open_store
from portal.flags.errors import BadInput

PATIENCE_SECONDS = 60


@click.command("rotate-certificates")
@data_dir_option
def command() -> None:
    """Have the running workers replace the webhook's CA and certificate."""
    open_store()

    from portal.clusters.models import only_cluster
    from portal.jobs.models import UNFINISHED, Job
    from portal.jobs.starting import start_job

    job = start_job("certificates", {"rotate": True}, cluster=only_cluster(), by="rotate-certificates")
    end = time.monotonic() + PATIENCE_SECONDS
    while job.state in UNFINISHED:
        if time.monotonic() > end:
            raise BadInput("no worker has taken the job yet; the rotation starts when one runs")
        time.sleep(0.1)
        job.refresh_from_db()
    if job.state == Job.State.FAILED:
        raise BadInput(job.error)
    if job.result["stage"] == "steady":
        click.echo("An earlier rotation has just ended. For another, run this again.")
    else:
        click.echo(f"A rotation is under way: {job.result['stage']}. The portal's Jobs page follows it.")
