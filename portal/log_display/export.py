"""A search's decisions as JSON Lines or CSV, a piece at a time."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from admission.spool.record import json_bytes
from admission.values import Json, JsonObject
from portal.log.models import Decision
from portal.log.records import load_records
from portal.log.search import Search
from portal.log_display.reader import Reader

MEDIA_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv; charset=utf-8"}

_STORED = (
    *("uid", "phase", "operation", "kind", "namespace", "name", "user", "allowed", "release", "message"),
    *("group", "resource", "subresource", "generate_name", "dry_run"),
    *("patched", "warned", "audited", "erred", "microseconds"),
)
COLUMNS = ("id", "time", "result", *_STORED, "cluster")
_PAGE = 1000
_PAGE_OF_RECORDS = 100


def row_of(decision: Decision) -> JsonObject:
    time = decision.time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    stored = {column: getattr(decision, column) for column in _STORED}
    return {
        "id": decision.id.hex,
        "time": time,
        "result": decision.result,
        **stored,
        "cluster": decision.cluster.name,
    }


def rows(
    search: Search,
    *,
    full: bool = False,
    newest_first: bool = False,
    limit: int | None = None,
    reader: Reader | None = None,
) -> Iterator[JsonObject]:
    """With `full`, each row also holds its record. Without a `reader`, all is as it was stored."""
    if full:
        pages = search.pages(_PAGE_OF_RECORDS, newest_first=newest_first)
        stored = (pair for page in pages for pair in load_records(page))
        shown = ((one, reader.record(one, record) if reader else record) for one, record in stored)
        found = (row_of(decision) | record for decision, record in shown)
    else:
        light = replace(search, decisions=search.decisions.defer("detail"))
        pages = light.pages(_PAGE, newest_first=newest_first)
        found = (row_of(one) for page in pages for one in (reader.rows(page) if reader else page))
    return islice(found, limit)


def encode(found: Iterable[JsonObject], format_name: str) -> Iterator[bytes]:
    return _csv(found) if format_name == "csv" else (json_bytes(row) + b"\n" for row in found)


def spreadsheet_cell(value: Json) -> Json:
    """A spreadsheet would run text that starts like a formula; after an apostrophe it is text."""
    if type(value) is bool:
        return "true" if value else "false"
    return f"'{value}" if type(value) is str and value.lstrip()[:1] in ("=", "+", "-", "@") else value


def _csv(found: Iterable[JsonObject]) -> Iterator[bytes]:
    yield _csv_line(COLUMNS)
    for row in found:
        yield _csv_line(spreadsheet_cell(row[column]) for column in COLUMNS)


def _csv_line(cells: Iterable[Json]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue().encode()
