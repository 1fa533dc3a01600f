"""`gatehouse preset`: one of OpenShift's default chains, to edit and import."""

import click

from admission.documents.yaml import dump_value
from admission.releases.apiserver_configs.presets import PRESETS, preset_chain


@click.command("preset")
@click.argument("name", type=click.Choice(list(PRESETS)))
@click.option("--with-built-in", is_flag=True, help="Leave on the plugins that the apiserver runs already.")
def command(name: str, with_built_in: bool) -> None:
    """Print one of OpenShift's default chains.

    To try it: gatehouse preset kube | gatehouse import - --mode audit
    """
    click.echo(dump_value(preset_chain(name, with_built_in=with_built_in)), nl=False)
