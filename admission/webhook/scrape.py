"""Prometheus metrics, summed over the processes of one command.

The command sets PROMETHEUS_MULTIPROC_DIR before prometheus_client is imported. Each process then
counts in a memory-mapped file there, and any of them can report for all.
"""

import os
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from admission.base.data_folder import DataDir
from admission.webhook.held_releases import NO_RELEASE, lowest_held


def exposition(data: DataDir) -> bytes:
    registry = _summed()
    registry.register(_Held(data))
    return generate_latest(registry)


def reviews_so_far() -> float:
    samples = (sample for family in _summed().collect() for sample in family.samples)
    return sum(sample.value for sample in samples if sample.name == "gatehouse_review_seconds_count")


def _summed() -> CollectorRegistry:
    registry = CollectorRegistry()
    if os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return registry


class _Held(Collector):
    def __init__(self, data: DataDir) -> None:
        self._data = data

    def collect(self) -> Iterator[GaugeMetricFamily]:
        if (number := lowest_held(self._data)) is not None:
            meaning = f"The lowest release that a worker holds; {NO_RELEASE} while one holds none."
            yield GaugeMetricFamily("gatehouse_release", meaning, number)
