"""A cluster, with the settings under which this process deals with it."""

from dataclasses import dataclass

from admission.base.data_folder import DataDir
from admission.cluster.connection import Connection
from admission.registration.options import Options
from portal.clusters.models import Cluster
from portal.config import config
from portal.config.deployment import DeploymentSettings


@dataclass(frozen=True, slots=True)
class ClusterContext:
    """For services that ask the apiserver. One that needs only the database takes the `Cluster`."""

    cluster: Cluster
    connection: Connection
    options: Options
    data: DataDir
    deployment: DeploymentSettings
    move_from: str = ""
    """The uid of a cluster that the connected one may replace."""


def context_of(cluster: Cluster, connection: Connection | None = None) -> ClusterContext:
    """For a page, a route, a command, a process or a task. `connection` is that of a command's flags."""
    return ClusterContext(
        cluster,
        connection or config.connection,
        config.registration,
        config.data,
        config.deployment,
        config.installation.move_from,
    )
