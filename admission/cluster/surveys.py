"""Questions whose answers are whole collections, which a rule looks through."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from admission.base.limits import Deadline
from admission.cluster.queries import AnswerSource, ListObjects, Query
from admission.values import Json, JsonObject


@dataclass(frozen=True, slots=True)
class Survey(ListObjects):
    """A list of which the record keeps only the objects that mattered. Ask it with `Door.survey`."""

    reader: str = ""
    """A digest of the code and settings that looked. For any other, other objects might matter."""
    cut: Callable[[JsonObject], Json] | None = field(default=None, compare=False, kw_only=True)
    """Gives the part of an object that the reader can have read."""

    def recorded(self, answer: Json) -> Json:
        return list(map(self.cut, answer)) if self.cut else answer


@dataclass(frozen=True, slots=True)
class Manifests(Query):
    """What `test` or `apply` was given, as {"objects": [...], "complete": whether no cluster lies behind}."""


class WithManifests:
    """A cluster that can also say which manifests are checked together."""

    def __init__(
        self, cluster: AnswerSource, objects: Iterable[JsonObject], *, complete: bool = True
    ) -> None:
        self._cluster = cluster
        self._answer = {"objects": list(objects), "complete": complete}

    def answer(self, query: Query, deadline: Deadline) -> Json:
        return self._answer if type(query) is Manifests else self._cluster.answer(query, deadline)
