"""`gatehouse plugins`: what a chain's steps can name."""

import json

import click

from admission.releases.installed_plugins import catalogue, listing


@click.command("plugins")
@click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "json"]),
    default="text",
    help="JSON adds each config's schema.",
)
def command(output: str) -> None:
    """List the plugins, built in and installed."""
    if output == "json":
        click.echo(json.dumps(listing(), indent=2))
        return
    plugins = catalogue().values()
    table = [("NAME", "PHASES", "SUMMARY"), *((p.name, ",".join(p.phases), p.summary) for p in plugins)]
    name_width, phases_width = (max(len(row[column]) for row in table) for column in (0, 1))
    for name, phases, summary in table:
        click.echo(f"{name:{name_width}}  {phases:{phases_width}}  {summary}")
