"""`gatehouse status`: the overview's health."""

import json
from datetime import UTC, datetime

import click

from admission.base.terminal import single_line
from admission.base.wording import kube_time
from admission.values import JsonObject
from portal.flags.chosen_clusters import chosen_clusters, clusters_option
from portal.flags.database import DatabaseAway, data_dir_option, open_store
from portal.flags.errors import BadInput
from portal.overview.checks import Check, State


@click.command("status")
@data_dir_option
@clusters_option
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
def command(cluster_names: tuple[str, ...], output: str) -> None:
    """Say whether requests are being checked and recorded, in every cluster.

    Exit status 1 means that a check is failing, or that its state is unknown.
    """
    rows = _rows(cluster_names)
    healthy = all(row["state"] == State.OK for row in rows)
    if output == "json":
        click.echo(json.dumps({"healthy": healthy, "checks": rows}, indent=2))
    else:
        width = max(len(row["name"]) for row in rows)
        names = {row["cluster"] for row in rows}
        lead = max(len("CLUSTER"), *map(len, names)) + 2 if len(names) > 1 else 0
        click.echo(f"{'CLUSTER':{lead}.{lead}}{'CHECK':{width}}  {'STATE':7}  {'CHECKED AT':20}  MESSAGE")
        for row in rows:
            time, message = row["checked_at"] or "never", single_line(" ".join(row["message"].split()))
            cluster = f"{row['cluster']:{lead}}" if lead else ""
            click.echo(f"{cluster}{row['name']:{width}}  {row['state']:7}  {time:20}  {message}")
    if not healthy:
        raise SystemExit(1)


def _rows(names: tuple[str, ...]) -> list[JsonObject]:
    try:
        open_store()
    except DatabaseAway as error:
        return [_row(None, Check("database", "", "", State.FAILING, error.message, datetime.now(UTC)))]
    from portal.overview.health import health_of_each

    clusters = chosen_clusters(names)
    if removed := [cluster for cluster in clusters if cluster.removed_at]:
        raise BadInput(f"the cluster {removed[0]} was removed, so it has no health")
    return [_row(one.name, check) for one, checks in health_of_each(clusters).items() for check in checks]


def _row(cluster: str | None, check: Check) -> JsonObject:
    return {
        "cluster": cluster,
        "name": check.name,
        "state": check.state.value,
        "message": check.message,
        "checked_at": check.checked_at and kube_time(check.checked_at),
    }
