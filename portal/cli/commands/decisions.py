"""`gatehouse decisions`: search the log, and stream what is found."""

from typing import BinaryIO

import click

from portal.flags.chosen_clusters import chosen_clusters, clusters_option
from portal.flags.database import data_dir_option, open_store
from portal.flags.decorators import Command
from portal.flags.errors import BadInput

FILTERS = {
    "id": ("ID", "The id that a denial shows."),
    "since": (
        "WHEN",
        "An age such as 2h or 7d, or a time such as 2026-01-31T09:00 (UTC unless it has a zone).",
    ),
    "until": ("WHEN", "The end of the period, in the same forms."),
    "namespace": ("NAME", "The request's namespace, or - for none."),
    "kind": ("KIND", "Such as Pod."),
    "name": ("NAME", "The object's name, or its beginning and a *."),
    "user": ("NAME", "Who asked."),
    "policy": ("NAME", "Where this policy or plugin failed, erred, patched, warned or was lifted."),
    "rule": ("NAME", "The same, for one rule."),
    "outcome": ("OUTCOME", "What that policy or rule did: fail, error, patch, warning, effect or lifted."),
    "mode": ("MODE", "The mode in which it did so: audit, warn or enforce."),
    "result": ("RESULT", "allowed, denied, patched, warned, audited or error."),
    "release": ("NUMBER", "The release that decided."),
    "phase": ("PHASE", "mutate or validate."),
    "operation": ("VERB", "CREATE, UPDATE, DELETE or CONNECT."),
}


def _filter_options(function: Command) -> Command:
    for name, (metavar, text) in reversed(FILTERS.items()):
        # A pod's own GATEHOUSE_NAMESPACE must not narrow the search unseen.
        variable = f"GATEHOUSE_DECISIONS_{name.upper()}"
        flags = (f"--{name}", "-n") if name == "namespace" else (f"--{name}",)
        function = click.option(*flags, metavar=metavar, help=text, envvar=variable)(function)
    return function


@click.command("decisions")
@data_dir_option
@click.option("--format", "format_name", type=click.Choice(["jsonl", "csv"]), default="jsonl")
@clusters_option
@_filter_options
@click.option("--full", is_flag=True, help="Add the request, each step's result, the patch and the facts.")
@click.option("--newest-first", is_flag=True, help="Reverse the order.")
@click.option("--limit", type=click.IntRange(0, 2**62), metavar="N", help="Stop after this many.")
@click.option(
    "--output",
    type=click.File("wb", lazy=True),
    default="-",
    envvar="GATEHOUSE_DECISIONS_OUTPUT",
    help="Write to this file.",
)
def command(
    format_name: str,
    full: bool,
    newest_first: bool,
    limit: int | None,
    output: BinaryIO,
    cluster_names: tuple[str, ...],
    **filters: str,
) -> None:
    """Print the recorded decisions that match every filter, oldest first."""
    if full and format_name == "csv":
        raise BadInput("a record does not fit in a table; use --full with --format jsonl")
    open_store()
    from portal.log.models import Decision
    from portal.log.search import SearchForm
    from portal.log_display import export

    form = SearchForm(filters)
    if not form.is_valid():
        raise BadInput(
            "\n".join(f"--{name} {filters[name]!r}: {why[0]}" for name, why in form.errors.items())
        )
    found = export.rows(
        form.search(Decision.objects.all(), cluster=chosen_clusters(cluster_names)),
        full=full,
        newest_first=newest_first,
        limit=limit,
    )
    output.writelines(export.encode(found, format_name))
    output.flush()
