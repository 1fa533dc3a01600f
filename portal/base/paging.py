"""Walk through many rows in bounded memory, with no cursor or transaction held between queries.

A pooler would lose such a cursor, and SQLite could not write while one reads an older state.
"""

from collections.abc import Iterator
from operator import attrgetter
from typing import TypeVar

from django.db.models import Model, Q, QuerySet

M = TypeVar("M", bound=Model)

PAGE_SIZE = 1000


def each_row(rows: QuerySet[M], *order: str, size: int = PAGE_SIZE) -> Iterator[M]:
    """Ascending by these fields, which may hold no NULL, and then by primary key."""
    fields = (*order, "pk")
    rest = rows = rows.order_by(*fields)
    while page := list(rest[:size]):
        last = [(field, attrgetter(field.replace("__", "."))(page[-1])) for field in fields]
        yield from page
        if len(page) < size:
            return
        later = Q()
        for index, (field, value) in enumerate(last):
            later |= Q(*last[:index], (f"{field}__gt", value))
        rest = rows.filter(later)
