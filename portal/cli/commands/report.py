"""`gatehouse report`: make a report here, or have a worker make it for the portal."""

from typing import BinaryIO

import click

from portal.cli.commands.decisions import FILTERS
from portal.config import config
from portal.flags.chosen_clusters import chosen_clusters, clusters_option
from portal.flags.database import data_dir_option, open_store
from portal.flags.errors import BadInput, warn

FORMATS = ("html", "xlsx", "csv", "jsonl", "policyreport")
_BY_SUFFIX = {**{name: name for name in FORMATS[:-1]}, "yaml": "policyreport", "yml": "policyreport"}


@click.command("report")
@click.argument("kind", type=click.Choice(["decisions", "compliance", "evidence"]))
@data_dir_option
@click.option(
    "--format",
    "format_name",
    type=click.Choice(FORMATS),
    envvar="GATEHOUSE_REPORT_FORMAT",
    help="By default, what the ending of --output says, or else csv.",
)
@click.option("--since", metavar="WHEN", help=FILTERS["since"][1], envvar="GATEHOUSE_REPORT_SINCE")
@click.option("--until", metavar="WHEN", help=FILTERS["until"][1], envvar="GATEHOUSE_REPORT_UNTIL")
@click.option(
    "--namespace",
    "-n",
    multiple=True,
    metavar="NAME",
    envvar="GATEHOUSE_REPORT_NAMESPACE",
    help="Show nothing from outside these. Repeatable.",
)
@clusters_option
@click.option("--output", type=click.File("wb", lazy=True), default="-", help="Write to this file.")
@click.option("--queue", is_flag=True, help="Have a worker make it, to be downloaded from the portal.")
def command(
    kind: str,
    format_name: str | None,
    since: str | None,
    until: str | None,
    namespace: tuple[str, ...],
    cluster_names: tuple[str, ...],
    output: BinaryIO,
    queue: bool,
) -> None:
    """Write the decisions of a period, the current compliance, or the evidence for an auditor."""
    target = str(getattr(output, "name", "-"))
    to_file = target not in ("-", "<stdout>")
    format_name = format_name or _BY_SUFFIX.get(target.rpartition(".")[2].lower(), "csv")
    if queue and to_file:
        raise BadInput("a queued report is downloaded from the portal; give --queue or --output, not both")
    if format_name == "xlsx" and not (queue or to_file) and output.isatty():
        raise BadInput("a workbook is no text for a terminal; give --output")
    if namespace and not "".join(namespace).strip(", "):
        raise BadInput("--namespace is empty; name one, or leave it out for the whole cluster")
    open_store()
    from portal.people.access import local_access
    from portal.reports.forms import ReportForm
    from portal.reports.making import cluster_name, cover, render
    from portal.reports.storing import start_report

    given = {"since": since, "until": until, "namespaces": " ".join(namespace)}
    form = ReportForm({"kind": kind, "format": format_name, **given})
    form.by = local_access()
    if not form.is_valid():
        problems = (f"--{name.replace('spaces', 'space')}: {why[0]}" for name, why in form.errors.items())
        raise BadInput("\n".join(problems))
    report = form.instance
    report.requested_by = local_access().name
    cluster = cover(report, chosen_clusters(cluster_names))
    if queue:
        click.echo(f"Queued report {start_report(cluster, report).pk}.")
        return
    report.cluster = cluster_name(cluster, config.findings.cluster_name)
    output.writelines(render(cluster, report, config.log))
    output.flush()
    warn(*report.cautions or ())
