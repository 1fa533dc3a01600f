"""Hourly counts, kept up while storing."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from django.db import connection

from admission.spool.record import Summary, id_time
from portal.clusters.models import Cluster
from portal.log import bulk
from portal.log.ids import from_milliseconds
from portal.log.models import FLAGS, HourlyCalls, HourlyFindings, result_of

HOUR_MILLISECONDS = 3_600_000
BOUNDS = (1000, 2500, 10_000, 25_000, 100_000, 250_000, 1_000_000, 2_500_000, 30_000_000)
"""Of `HourlyCalls.up_to_microseconds`. The last is the longest that an apiserver waits."""


def count(cluster: Cluster, summaries: Iterable[Summary], times: int = 1) -> None:
    """With `times` -1, it takes them back."""
    calls: dict[tuple[Any, ...], list[int]] = defaultdict(lambda: [0] * 6)
    findings: Counter[tuple[Any, ...]] = Counter()
    for one in summaries:
        hour = _column_value(id_time(one.id) // HOUR_MILLISECONDS)
        result = result_of(one.allowed, one.erred, one.warned, one.audited, one.patched)
        bound = BOUNDS[bisect_left(BOUNDS, one.microseconds, hi=len(BOUNDS) - 1)]
        sums = calls[cluster.pk, hour, one.namespace, one.phase, result, bound]
        sums[0] += times
        sums[1] += times * one.microseconds
        if result != "allowed":
            for index, column in enumerate(FLAGS.values(), 2):
                sums[index] += times * getattr(one, column)
        for finding in set(one.findings):  # a rule may run twice in one decision
            findings[cluster.pk, hour, one.namespace, *finding] += times
    keys = ("cluster_id", "hour", "namespace", "phase", "result", "up_to_microseconds")
    bulk.add_up(HourlyCalls, keys, ("count", "microseconds", *FLAGS.values()), calls)
    finding_keys = ("cluster_id", "hour", "namespace", "step", "policy", "rule", "mode", "what", "lifted_by")
    bulk.add_up(HourlyFindings, finding_keys, ("count",), {key: (n,) for key, n in findings.items()})


@lru_cache(maxsize=64)
def _column_value(hours: int) -> object:
    return connection.ops.adapt_datetimefield_value(from_milliseconds(hours * HOUR_MILLISECONDS))
