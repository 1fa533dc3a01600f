"""The five formats. Each gives a report's bytes a piece at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from portal.reports.content import Content
from portal.reports.formats import flat, page, policy_reports, workbook
from portal.reports.models import Format


class Writer(NamedTuple):
    write: Callable[[Content], Iterator[bytes]]
    suffix: str
    media_type: str


WRITERS: dict[str, Writer] = {
    Format.CSV: Writer(flat.write_csv, "csv", "text/csv; charset=utf-8"),
    Format.JSONL: Writer(flat.write_jsonl, "jsonl", "application/jsonl"),
    Format.XLSX: Writer(workbook.write, "xlsx", workbook.MEDIA_TYPE),
    Format.HTML: Writer(page.write, "html", "text/html; charset=utf-8"),
    Format.POLICY_REPORT: Writer(policy_reports.write, "yaml", "application/yaml"),
}
