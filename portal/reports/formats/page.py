"""One HTML page that needs no other file and runs no script."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from django.template.loader import render_to_string
from django.utils.html import escape

from admission.base.terminal import visible
from admission.values import Json
from portal.reports.content import Chart, Content, Table

MAX_ROWS = 5000
"""Of decisions or findings. A browser could not show a million; the figures and charts count them all."""
MAX_RANKED = 12

_BAR_LENGTH, _BAR_PITCH = 440, 22
_PLOT_WIDTH, _PLOT_HEIGHT = 700, 120


class _Segment(NamedTuple):
    series: str
    label: str
    number: int
    start: float
    length: float


def write(content: Content) -> Iterator[bytes]:
    context = {
        "content": content,
        "figures": [(label, _text(value)) for label, value in content.figures],
        "charts": [_drawn(chart) for chart in content.charts if chart.bars],
    }
    yield render_to_string("reports/page.html", context).encode(errors="replace")
    for table in content.tables:
        yield from (piece.encode() for piece in _table(table))
    yield b"</body>\n</html>\n"


def _table(table: Table) -> Iterator[str]:
    columns, rows = table.page_columns or table.columns, iter(table.rows)
    yield f"<h2>{escape(table.title)}</h2>\n"
    if (first := next(rows, None)) is None:
        yield "<p>None.</p>\n"
        return
    if table.total and table.total > MAX_ROWS:
        yield f'<p class="caution">The first {MAX_ROWS:,} of {table.total:,}. Other formats have all.</p>'
    styles = {name: "number" if type(first.get(name)) is int else f"column-{name}" for name in columns}
    heads = (f'<th class="{styles[name]}">{name.replace("_", " ").capitalize()}</th>' for name in columns)
    yield f"<table>\n<thead><tr>{''.join(heads)}</tr></thead>\n<tbody>\n"
    for row in (first, *islice(rows, MAX_ROWS - 1 if table.total is not None else None)):
        cells = (f'<td class="{styles[name]}">{escape(_text(row.get(name)))}</td>' for name in columns)
        yield f"<tr>{''.join(cells)}</tr>\n"
    yield "</tbody>\n</table>\n"


def _text(value: Json) -> str:
    return "" if value is None else f"{value:,}" if type(value) is int else visible(str(value))


def _drawn(chart: Chart) -> dict[str, object]:
    shown = chart.bars if chart.over_time else chart.bars[:MAX_RANKED]
    largest = max(sum(counts) for _, counts in shown)
    scale = (_PLOT_HEIGHT if chart.over_time else _BAR_LENGTH) / (largest or 1)
    pitch = _PLOT_WIDTH / max(len(shown), 12) if chart.over_time else _BAR_PITCH
    bars, labels = [], {series: chart.legend.get(series, series) for series in chart.series}
    for index, (label, counts) in enumerate(shown):
        segments, end = [], 0.0
        # The worst come first, so that they share a baseline and can be compared.
        for series, count in reversed(list(zip(chart.series, counts, strict=True))):
            if count:
                segments.append(
                    _Segment(series, labels[series], count, round(end, 1), round(max(count * scale, 1), 1))
                )
                end += segments[-1].length
        place = {"at": round(index * pitch, 1), "end": round(end, 1)}
        bars.append({"label": visible(label), "total": f"{sum(counts):,}", "segments": segments, **place})
    return {
        "chart": chart,
        "legend": list(labels.items()),
        "bars": bars,
        "largest": f"{largest:,}",
        "extent": round(len(shown) * pitch),
        "thickness": round(pitch * 0.75, 1),
        "left_out": len(chart.bars) - len(shown),
    }
