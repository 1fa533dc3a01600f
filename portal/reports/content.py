"""What a report holds, apart from its format. Rows are lazy, and can be read once."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeVar

from django.db.models import QuerySet

from admission.spool.settings import LogSettings
from admission.values import Json, JsonObject
from portal.clusters.models import Cluster

Rows = TypeVar("Rows", bound=QuerySet[Any])


@dataclass(frozen=True)
class Scope:
    cluster: Cluster
    cluster_name: str
    """As the report calls it."""
    settings: LogSettings
    namespaces: Sequence[str] | None
    since: datetime | None
    until: datetime

    def limited(self, rows: Rows, column: str) -> Rows:
        return rows if self.namespaces is None else rows.filter(**{f"{column}__in": self.namespaces})

    def shows(self, namespace: str) -> bool:
        return self.namespaces is None or namespace in self.namespaces


@dataclass(frozen=True)
class Table:
    name: str
    """The `section` of its rows in CSV and JSON Lines."""
    title: str
    columns: Sequence[str]
    rows: Iterable[JsonObject]
    flat: bool = True
    """Whether CSV and JSON Lines have it."""
    total: int | None = None
    """Given for a table that can be too long for a page, which then shows only its beginning."""
    page_columns: Sequence[str] = ()
    """Those that a page has room for, if not all."""


@dataclass(frozen=True)
class Chart:
    """Stacked bars."""

    title: str
    series: Sequence[str]
    bars: Sequence[tuple[str, Sequence[int]]]
    over_time: bool = False
    legend: Mapping[str, str] = field(default_factory=dict)
    """For a series whose name does not say enough."""

    @classmethod
    def of(cls, title: str, series: Sequence[str], counts: Iterable[tuple[str, Counter[str]]]) -> "Chart":
        bars = [(name or "(cluster-wide)", [numbers[one] for one in series]) for name, numbers in counts]
        return cls(title, series, bars)


class Entry(NamedTuple):
    """A result of a PolicyReport."""

    namespace: str
    result: JsonObject


@dataclass
class Content:
    title: str
    cluster: str
    entries: Callable[[], Iterable[Entry]]
    """Those of one namespace come together."""
    about: list[tuple[str, str]] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    """What it could not see."""
    figures: list[tuple[str, Json]] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    flat_about: bool = True

    def with_about(self) -> list[Table]:
        pairs = [*self.about, *self.figures, *(("Caution", text) for text in self.cautions)]
        rows = [{"item": item, "value": value} for item, value in pairs]
        return [Table("about", "About", ("item", "value"), rows, self.flat_about), *self.tables]


def stamp(time: datetime | None) -> str:
    return time.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z") if time else ""
