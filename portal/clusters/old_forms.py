"""Lets callers that name no cluster go on working until they have moved."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar

from admission.cluster.connection import Connection
from admission.registration.options import Options
from portal.clusters.context import ClusterContext, context_of
from portal.clusters.models import Cluster, only_cluster

T = TypeVar("T")


def old_form(function: Callable[..., T]) -> Callable[..., T]:
    @wraps(function)
    def call(*given: Any, **named: Any) -> T:
        if given and isinstance(given[0], Cluster | ClusterContext):
            return function(*given, **named)
        if "context" not in function.__annotations__:
            return function(only_cluster(), *given, **named)
        context = context_of(only_cluster(), next((c for c in given if isinstance(c, Connection)), None))
        options = next((one for one in given if isinstance(one, Options)), context.options)
        rest = (one for one in given if not isinstance(one, Connection | Options))
        return function(replace(context, options=options), *rest, **named)

    return call
