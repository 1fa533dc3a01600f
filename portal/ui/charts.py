"""The geometry of the overview's charts, which a template draws as SVG."""

import math
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

from portal.log.models import BANDS, band_of
from portal.overview.figures import DAY, HOUR, Figures

LEFT, RIGHT, TOP, BOTTOM = 48, 552, 10, 170
TIME_LABELS = 6


class Mark(NamedTuple):
    series: str
    title: str
    x: float
    y: float
    width: float = 0
    height: float = 0


@dataclass
class Chart:
    series: dict[str, str]
    """The legend's text for each."""
    levels: list[tuple[float, str]]
    times: list[tuple[float, str]]
    bars: list[Mark] = field(default_factory=list)
    dots: list[Mark] = field(default_factory=list)
    lines: list[tuple[Mark, Mark]] = field(default_factory=list)


class _Axes:
    def __init__(self, figures: Figures, highest: float) -> None:
        self.figures = figures
        self.slot = (RIGHT - LEFT) / len(figures.buckets)
        unit = 10 ** math.floor(math.log10(highest / 4))
        self.tick = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * 4 >= highest)
        self.ticks = math.ceil(highest / self.tick)

    def x(self, index: int) -> float:
        return round(LEFT + (index + 0.5) * self.slot, 1)

    def y(self, value: float) -> float:
        return float(round(BOTTOM - (BOTTOM - TOP) * value / (self.tick * self.ticks), 1))

    def time(self, index: int) -> str:
        return self.figures.buckets[index].start.strftime(_time_format(self.figures.step))

    def chart(self, series: dict[str, str]) -> Chart:
        levels = [(self.y(n * self.tick), _short(n * self.tick)) for n in range(self.ticks + 1)]
        length = len(self.figures.buckets)
        times = [(self.x(i), self.time(i)) for i in range(0, length, math.ceil(length / TIME_LABELS))]
        return Chart(series, levels, times)


def verdict_chart(figures: Figures) -> Chart:
    axes = _Axes(figures, max(4, *(bucket.calls for bucket in figures.buckets)))
    chart = axes.chart(BANDS)
    width = round(min(axes.slot * 0.75, 40), 1)
    for index, bucket in enumerate(figures.buckets):
        below = 0
        for band, text in BANDS.items():
            if not (calls := sum(n for result, n in bucket.results.items() if band_of(result) == band)):
                continue
            top, title = axes.y(below + calls), f"{axes.time(index)}: {calls:,} {text}"
            height = round(axes.y(below) - top, 1)
            chart.bars.append(Mark(band, title, round(axes.x(index) - width / 2, 1), top, width, height))
            below += calls
    return chart


def latency_chart(figures: Figures) -> Chart:
    times = {"mean": [b.mean_ms for b in figures.buckets], "p95": [b.p95_ms for b in figures.buckets]}
    axes = _Axes(figures, max(value or 1 for values in times.values() for value in values))
    chart = axes.chart({"mean": "mean", "p95": "95% within"})
    for series, values in times.items():
        dots = {
            i: Mark(series, f"{axes.time(i)}: {chart.series[series]} {ms:.2f} ms", axes.x(i), axes.y(ms))
            for i, ms in enumerate(values)
            if ms is not None
        }
        chart.dots += dots.values()
        chart.lines += ((dots[i - 1], dot) for i, dot in dots.items() if i - 1 in dots)
    return chart


def _time_format(step: timedelta) -> str:
    return "%d %b" if step >= DAY else "%d %b %Hh" if step > HOUR else "%H:%M"


def _short(number: float) -> str:
    return f"{number / 1e6:g}M" if number >= 1e6 else f"{number / 1e3:g}k" if number >= 1e3 else f"{number:g}"
