"""A cluster is known by the uid of its namespace kube-system, which cannot be deleted."""

from typing import NamedTuple

from admission.base.errors import LookupFailed, PolicyError
from admission.base.limits import Deadline
from admission.cluster.api import Api, path_of
from admission.cluster.connection import Connection

CALL_SECONDS = 3


class Unidentified(LookupFailed):
    """The apiserver is away, or the account may not read that namespace."""


class ClusterIdentity(NamedTuple):
    uid: str
    address: str


def identify(connection: Connection) -> ClusterIdentity:
    try:
        with Api(connection) as api:
            found = api.call("GET", path_of("v1", "namespaces", name="kube-system"), Deadline(CALL_SECONDS))
            return ClusterIdentity(found["metadata"]["uid"], api.host)
    except LookupFailed as error:
        cause = "the namespace kube-system, whose uid tells which cluster this is, cannot be read"
        raise Unidentified(f"{cause}: {error}") from None


def check_copy(connection: Connection, home: str, move_from: str) -> None:
    """`home` is the uid in a release copy. Raises PolicyError if it is another cluster's, or Unidentified."""
    if not connection.has_cluster or home in ("", move_from):
        return
    if (given := identify(connection).uid) != home:
        raise PolicyError(
            "the release copy in the data folder belongs to another cluster: "
            f"its kube-system has the uid {home}, and this one's has {given}",
            fix=f"if this cluster replaces that one, give --move-from {home}",
        )
