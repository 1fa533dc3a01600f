"""The cluster of the last server to start on a data folder, for an import that is given none.

It is kept in the folder, since the database must never name a file on the server.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import orjson

from admission.cluster.identity import Unidentified
from admission.cluster.own_secrets import Own
from admission.releases.disk_copy import replace_file
from portal.clusters.context import ClusterContext
from portal.registration.cluster_identity import OtherCluster, check_home


def remember_cluster(context: ClusterContext) -> None:
    connection = context.connection
    kubeconfig = str(connection.kubeconfig.absolute()) if connection.kubeconfig else ""
    with suppress(OSError):  # a worker needs no folder that it can write
        replace_file(
            _file(context), orjson.dumps({"kubeconfig": kubeconfig, "in_cluster": connection.in_cluster})
        )


def with_known_cluster(context: ClusterContext, own: Own) -> ClusterContext:
    """With the server's connection, if it has none of its own and that one answers."""
    if (connection := context.connection).has_cluster:
        return context
    try:
        noted = orjson.loads(_file(context).read_bytes())
        kubeconfig = Path(noted["kubeconfig"]) if noted["kubeconfig"] else None
        connection = replace(connection, kubeconfig=kubeconfig, in_cluster=noted["in_cluster"], own=own)
        known = replace(context, connection=connection)
        check_home(known)  # the kubeconfig may lead elsewhere by now
    except (OSError, ValueError, Unidentified, OtherCluster):
        return context
    return known


def _file(context: ClusterContext) -> Path:
    return context.data.root / "cluster.json"
