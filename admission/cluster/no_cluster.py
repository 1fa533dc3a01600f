"""The answers that need no cluster."""

import secrets
from datetime import UTC, datetime
from functools import cached_property

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.buckets import Buckets
from admission.cluster.queries import (
    NO_HOSTS,
    Discover,
    Get,
    HttpCall,
    Now,
    Query,
    Seed,
    ServiceQuery,
    TakeToken,
)
from admission.kube import kinds
from admission.values import Json

NAME_LABEL = "kubernetes.io/metadata.name"


class NoCluster:
    """Knows the time, built-in kinds, and that a Namespace has its name label. The rest is an error."""

    @cached_property
    def _buckets(self) -> Buckets:
        return Buckets()

    def answer(self, query: Query, deadline: Deadline) -> Json:
        match query:
            case Now():
                return datetime.now(UTC).isoformat()
            case TakeToken():
                return self._buckets.take(query)
            case Seed():
                return secrets.token_hex(16)
            case Get("v1", "namespaces", _, name):
                metadata = {"name": name, "labels": {NAME_LABEL: name}}
                return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
            case Discover(api_version, kind) if known := kinds.by_kind(api_version.rpartition("/")[0], kind):
                return {"resource": known.resource, "namespaced": known.namespaced}
            case HttpCall():
                raise LookupFailed(NO_HOSTS)
            case ServiceQuery():
                return query.unserved()
        raise LookupFailed("there is no cluster to look this up in; give --kubeconfig or --in-cluster")
