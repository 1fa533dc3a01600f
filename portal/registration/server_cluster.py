"""The cluster of the last server to start on a data folder, for an import that is given none.

It is kept in the folder, since the database must never name a file on the server.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import orjson

from admission.cluster.connection import Connection
from admission.cluster.identity import Unidentified
from admission.releases.disk_copy import replace_file
from portal.config import config
from portal.registration.cluster_identity import OtherCluster, check_home


def remember_cluster(connection: Connection) -> None:
    kubeconfig = str(connection.kubeconfig.absolute()) if connection.kubeconfig else ""
    with suppress(OSError):  # a worker needs no folder that it can write
        replace_file(_file(), orjson.dumps({"kubeconfig": kubeconfig, "in_cluster": connection.in_cluster}))


def with_known_cluster(connection: Connection) -> Connection:
    """The connection, with the server's cluster if it has none of its own and that one answers."""
    if connection.has_cluster:
        return connection
    try:
        noted = orjson.loads(_file().read_bytes())
        kubeconfig = Path(noted["kubeconfig"]) if noted["kubeconfig"] else None
        known = replace(connection, kubeconfig=kubeconfig, in_cluster=noted["in_cluster"], own=config.own)
        check_home(known)  # the kubeconfig may lead elsewhere by now
    except (OSError, ValueError, Unidentified, OtherCluster):
        return connection
    return known


def _file() -> Path:
    return config.data.root / "cluster.json"
