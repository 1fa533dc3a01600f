"""Naming one cluster of the fleet."""

from typing import TYPE_CHECKING

import click

from admission.base.errors import suggest
from portal.flags.errors import BadInput

if TYPE_CHECKING:
    from portal.clusters.models import Cluster

cluster_option = click.option(
    "--cluster", "cluster_name", metavar="NAME", help="A cluster of the fleet, in place of the first."
)


def named_cluster(name: str | None) -> "Cluster":
    """With no name, the installation's own. A removed one counts, for its history. Open the store first."""
    from portal.clusters.models import Cluster, active_clusters, only_cluster

    if name is None:
        return only_cluster()
    if (found := Cluster.objects.filter(name=name).first()) is None:
        raise BadInput(f"there is no cluster {name!r}; {suggest(name, [c.name for c in active_clusters()])}")
    return found
