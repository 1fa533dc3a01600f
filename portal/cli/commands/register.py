"""`gatehouse register`: end the hold that `unregister` set."""

from dataclasses import replace

import click

from admission.cluster.connection import Connection
from admission.registration.options import Options
from admission.registration.removal import ALL, held, lift
from portal.flags.cluster import cluster_options
from portal.flags.database import data_dir_option, open_store
from portal.flags.errors import BadInput, warn
from portal.flags.registration import installation_option, opened_api, registration_options


@click.command("register")
@cluster_options
@installation_option
@data_dir_option
@registration_options
def command(connection: Connection, installation: str, registration: Options) -> None:
    """Let Gatehouse register again after `gatehouse unregister`. Its workers then do so.

    With --webhook-url or --webhook-service, also register the data folder's release at once.
    """
    if registration.has_address:
        open_store()
    with opened_api(connection) as api:
        holds = held(api)
        if ALL in holds and installation != ALL:
            raise BadInput("every installation was unregistered together; leave out --installation")
        lift(api, installation)
    if not registration.has_address:
        lifted = installation in holds or (installation == ALL and holds)
        click.echo(
            f"{'The hold is lifted' if lifted else 'There was no hold'}. Running workers register shortly."
        )
        return
    from portal.clusters.context import context_of
    from portal.clusters.models import only_cluster
    from portal.registration.registering import State, register

    status = register(replace(context_of(only_cluster(), connection), options=registration))
    if status.state in (State.FAILED, State.HELD):
        raise BadInput(status.detail)
    warn(*filter(None, (*status.warnings, status.detail)))
    click.echo(f"Registered release {status.release}.")
