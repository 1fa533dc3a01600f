"""Questions whose answers are whole collections, which a rule looks through."""

from dataclasses import dataclass

from admission.cluster.queries import ListObjects, Query


@dataclass(frozen=True, slots=True)
class Survey(ListObjects):
    """A list of which the record keeps only the objects that mattered. Ask it with `Door.survey`."""

    reader: str = ""
    """A digest of the code and settings that looked. For any other, other objects might matter."""


@dataclass(frozen=True, slots=True)
class Manifests(Query):
    """What `test` or `apply` was given, as {"objects": [...], "complete": whether no cluster lies behind}."""
