"""An Excel workbook with a sheet for each table. Rows go through temporary files, not through memory."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from xlsxwriter import Workbook

from portal.reports.content import Content, Table

MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
SHEET_ROWS = 1_048_575
"""Excel's limit, less the header. A longer table goes on in another sheet."""

_CELL_LENGTH = 32_000
_PIECE_BYTES = 256 * 1024
_WIDTHS = {"message": 80, "value": 80, "reason": 50, "covers": 60, "note": 50, "id": 34, "item": 34}


def write(content: Content) -> Iterator[bytes]:
    with TemporaryDirectory(prefix="gatehouse-report-") as folder:
        path = Path(folder, "report.xlsx")
        book = Workbook(path, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        bold = book.add_format({"bold": True})
        for table in content.with_about():
            _add(book, table, bold)
        book.close()
        with path.open("rb") as file:
            yield from iter(lambda: file.read(_PIECE_BYTES), b"")


def _add(book: Any, table: Table, bold: Any) -> None:
    sheet = _sheet(book, table, table.title, bold)
    for number, row in enumerate(table.rows):
        part, line = divmod(number, SHEET_ROWS)
        if part and not line:
            sheet = _sheet(book, table, f"{table.title} {part + 1}", bold)
        for index, column in enumerate(table.columns):
            if type(value := row.get(column)) is not str:
                sheet.write(line + 1, index, value)
            elif value:
                # `write` would make formulas and links, and XlsxWriter takes <r>...</r> for its own XML.
                text = value[:_CELL_LENGTH]
                sheet.write_string(line + 1, index, f"{text} " if text.endswith("</r>") else text)


def _sheet(book: Any, table: Table, title: str, bold: Any) -> Any:
    sheet = book.add_worksheet(title)
    for index, column in enumerate(table.columns):
        sheet.set_column(index, index, _WIDTHS.get(column, 22))
    sheet.write_row(0, 0, table.columns, bold)
    sheet.freeze_panes(1, 0)
    return sheet
