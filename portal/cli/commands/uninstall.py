"""`gatehouse uninstall`: the first step of `helm uninstall`."""

import click

from admission.cluster.connection import Connection
from admission.registration.options import Options
from portal.deployment.uninstalling import uninstall
from portal.flags.cluster import cluster_options
from portal.flags.errors import BadInput
from portal.flags.registration import opened_api, registration_options


@click.command("uninstall")
@click.option("--binding", required=True, help="The ClusterRoleBinding that lets the workers register.")
@cluster_options
@registration_options
def command(binding: str, connection: Connection, registration: Options) -> None:
    """Take away the workers' right to register, and remove the configurations of --webhook-service.

    The Helm chart runs this. In an emergency, use `gatehouse unregister`.
    """
    if not registration.by_service:
        raise BadInput("give --webhook-service, which says whose configurations to remove")
    with opened_api(connection) as api:
        removed = uninstall(api, registration.by_service, binding)
    click.echo(f"Removed {', '.join(removed)}." if removed else "There was no configuration to remove.")
