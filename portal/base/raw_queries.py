"""Rows as the database's driver gives them, where the ORM would be most of the cost."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any

from django.db import connection
from django.db.models import QuerySet


def select_again(query: Callable[[int], QuerySet[Any, Any]], key: int) -> list[Sequence[Any]]:
    """For polling. Building a query costs far more than running it, so each is built once."""
    with connection.cursor() as cursor:
        cursor.execute(*_as_sql(query, key))
        return list(cursor.fetchall())


def selected_time(value: datetime | None) -> datetime | None:
    """SQLite's driver leaves out the zone."""
    return value if value is None or value.tzinfo else value.replace(tzinfo=UTC)


@cache
def _as_sql(query: Callable[[int], QuerySet[Any, Any]], key: int) -> tuple[str, Sequence[Any]]:
    return query(key).query.sql_with_params()
