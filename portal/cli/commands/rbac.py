"""`gatehouse rbac`: the roles that policies and chains need."""

from pathlib import Path

import click

from admission.documents.yaml import dump_value
from admission.releases.linking import compile_release
from admission.releases.rbac import rights_for
from portal.cli.policy_files import POLICY_PATH, read_policies
from portal.flags.cluster import namespaced_names
from portal.flags.errors import warn


@click.command("rbac")
@click.argument("paths", nargs=-1, required=True, type=POLICY_PATH)
@click.option("--role-name", default="gatehouse-release", help="The name of the roles and their bindings.")
@click.option(
    "--account",
    multiple=True,
    metavar="NAMESPACE/NAME",
    callback=namespaced_names,
    help="Bind the roles to this service account. Repeatable.",
)
def command(paths: tuple[Path, ...], role_name: str, account: tuple[str, ...]) -> None:
    """Print the roles that these policies and chains need, for kubectl apply.

    For what is stored: gatehouse export | gatehouse rbac -
    """
    gathered = read_policies(paths)
    rights = rights_for(compile_release(gathered.documents))
    warn(*gathered.warnings, *sorted(rights.doubts))
    accounts = [name.partition("/")[::2] for name in account]
    click.echo("---\n".join(map(dump_value, rights.manifests(role_name, accounts))), nl=False)
