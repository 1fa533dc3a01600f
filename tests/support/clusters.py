"""The one cluster, as services take it."""

from dataclasses import replace

from admission.cluster.connection import Connection
from portal.clusters.context import context_of
from portal.clusters.models import only_cluster


def context(connection=None, options=None):
    """With no way to an apiserver, unless one is given."""
    found = context_of(only_cluster(), connection or Connection())
    return replace(found, options=options or found.options)
