"""`gatehouse unregister`: the emergency exit."""

import click

from admission.base.errors import LookupFailed
from admission.cluster.connection import Connection
from admission.registration.removal import ALL, hold, registered, remove
from portal.flags.cluster import cluster_options
from portal.flags.errors import BadInput
from portal.flags.registration import installation_option, opened_api


@click.command("unregister")
@cluster_options
@installation_option
def command(connection: Connection, installation: str) -> None:
    """Remove Gatehouse's webhook configurations, and keep them away until `gatehouse register`.

    It needs only the cluster: no server, no data folder and no database.
    """
    with opened_api(connection) as api:
        owners = {owner for _, _, owner in registered(api)}
        if installation != ALL and owners and installation not in owners:
            known = ", ".join(sorted(owners))
            raise BadInput(f"the installation {installation} is not registered; these are: {known}")
        failure = None
        try:
            hold(api, installation)  # first, or a worker could put back what is removed
        except LookupFailed as error:
            failure = error
        removed = remove(api, installation)
    for title in removed:
        click.echo(f"Removed {title}.")
    if not removed:
        click.echo("There was no configuration to remove.")
    if failure:
        raise BadInput(f"the hold cannot be stored, so running workers will register again: {failure}")
    who = "No installation registers" if installation == ALL else "This installation does not register"
    click.echo(f"{who} until `gatehouse register`.")
