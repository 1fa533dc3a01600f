"""`gatehouse rbac`: the roles that policies and chains need."""

from pathlib import Path

import click

from admission.cluster.rbac import rights_for
from admission.documents.gathering import gather_policies
from admission.documents.yaml import dump_value
from admission.errors import Invalid
from admission.linking import compile_release
from admission.reply import one_line


def _accounts(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[tuple[str, str]]:
    pairs = [text.partition("/")[::2] for text in given]
    if not all(map(all, pairs)):
        raise click.BadParameter("write NAMESPACE/NAME")
    return pairs


@click.command("rbac")
@click.argument(
    "paths", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True, path_type=Path)
)
@click.option("--role-name", default="gatehouse-release", help="The name of the roles and their bindings.")
@click.option(
    "--account",
    multiple=True,
    metavar="NAMESPACE/NAME",
    callback=_accounts,
    help="Bind the roles to this service account. Repeatable.",
)
def command(paths: tuple[Path, ...], role_name: str, account: list[tuple[str, str]]) -> None:
    """Print the roles that these policies and chains need, for kubectl apply.

    For what is stored: gatehouse export | gatehouse rbac -
    """
    gathered = gather_policies(paths)
    if gathered.errors:
        raise Invalid(gathered.errors)
    rights = rights_for(compile_release(gathered.documents))
    for warning in (*gathered.warnings, *sorted(set(rights.doubts))):
        click.echo(f"Warning: {one_line(warning)}", err=True)
    click.echo("---\n".join(map(dump_value, rights.manifests(role_name, account))), nl=False)
