"""One report from those of several clusters."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from admission.values import Json, JsonObject
from portal.reports.content import Content, Table


def combined(parts: Sequence[Content]) -> Content:
    """Counts are added up, each row gets the column `cluster`, and all else its cluster's name."""
    tables: dict[str, list[tuple[str, Table]]] = defaultdict(list)
    for part in parts:
        for table in part.tables:
            tables[table.name].append((part.cluster, table))
    return Content(
        parts[0].title,
        ", ".join(part.cluster for part in parts),
        lambda: chain.from_iterable(part.entries() for part in parts),
        about=[(f"{part.cluster}: {item}", value) for part in parts for item, value in part.about],
        cautions=[f"{part.cluster}: {text}" for part in parts for text in part.cautions],
        figures=list(_figures(parts)),
        charts=[replace(one, title=f"{part.cluster}: {one.title}") for part in parts for one in part.charts],
        tables=[_joined(named) for named in tables.values()],
        flat_about=parts[0].flat_about,
    )


def _figures(parts: Sequence[Content]) -> Iterator[tuple[str, Json]]:
    by_label: dict[str, dict[str, Json]] = defaultdict(dict)
    for part in parts:
        for label, value in part.figures:
            by_label[label][part.cluster] = value
    for label, values in by_label.items():
        if all(type(value) is int for value in values.values()):
            yield label, sum(values.values())
        else:
            yield from ((f"{cluster}: {label}", value) for cluster, value in values.items())


def _joined(named: list[tuple[str, Table]]) -> Table:
    first = named[0][1]
    rows: Iterator[JsonObject] = ({"cluster": name, **row} for name, table in named for row in table.rows)
    return replace(
        first,
        columns=("cluster", *first.columns),
        page_columns=("cluster", *(first.page_columns or first.columns)),
        rows=rows,
        total=None if first.total is None else sum(table.total or 0 for _, table in named),
    )
