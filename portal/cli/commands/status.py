"""`gatehouse status`: the overview's health."""

import json
from datetime import UTC, datetime

import click

from admission.base.terminal import single_line
from admission.values import JsonObject
from portal.flags.database import DatabaseAway, data_dir_option, open_store
from portal.overview.checks import Check, State


@click.command("status")
@data_dir_option
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
def command(output: str) -> None:
    """Say whether requests are being checked and recorded.

    Exit status 1 means that a check is failing, or that its state is unknown.
    """
    rows = _rows()
    healthy = all(row["state"] == State.OK for row in rows)
    if output == "json":
        click.echo(json.dumps({"healthy": healthy, "checks": rows}, indent=2))
    else:
        width = max(len(row["name"]) for row in rows)
        click.echo(f"{'CHECK':{width}}  {'STATE':7}  {'CHECKED AT':20}  MESSAGE")
        for row in rows:
            time, message = row["checked_at"] or "never", single_line(row["message"])
            click.echo(f"{row['name']:{width}}  {row['state']:7}  {time:20}  {message}")
    if not healthy:
        raise SystemExit(1)


def _rows() -> list[JsonObject]:
    try:
        open_store()
    except DatabaseAway as error:
        return [_row(None, Check("database", "", "", State.FAILING, error.message, datetime.now(UTC)))]
    from portal.clusters.models import Cluster, only_cluster
    from portal.overview.health import health

    clusters = list(Cluster.objects.all()) or [only_cluster()]
    return [_row(cluster.name, check) for cluster in clusters for check in health(cluster)]


def _row(cluster: str | None, check: Check) -> JsonObject:
    return {
        "cluster": cluster,
        "name": check.name,
        "state": check.state.value,
        "message": check.message,
        "checked_at": check.checked_at and f"{check.checked_at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
    }
