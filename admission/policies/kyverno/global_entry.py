"""A compiled GlobalContextEntry, as the rules that read it see it."""

from collections.abc import Callable
from dataclasses import dataclass

from admission.cluster.door import Door
from admission.cluster.queries import Read
from admission.values import Json


@dataclass(frozen=True, slots=True, eq=False)
class GlobalEntry:
    """An entry, or one of its projections, whose name is `entry.projection`."""

    name: str
    load: Callable[[Door], Json]
    reads: frozenset[Read]
    hosts: frozenset[str]
