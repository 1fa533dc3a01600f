"""The webhook's Prometheus metrics. Labels never hold a namespace or an object's name.

The server sets PROMETHEUS_MULTIPROC_DIR before this is imported. Each worker then counts in a
memory-mapped file there, and any worker can report for all.
"""

import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead

from admission.decision import Decision
from admission.rule import PASS, Status

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
NO_RELEASE = -1

RELEASE = Gauge(
    "gatehouse_release",
    f"The lowest release that a worker holds; {NO_RELEASE} while one holds none.",
    multiprocess_mode="livemin",
)
COPY_BROKEN = Gauge(
    "gatehouse_release_copy_broken",
    "1 while the newest release does not load, so that an older one is in force.",
    multiprocess_mode="livemax",
)
UNCHECKED = Counter("gatehouse_unchecked_calls", "Calls that never reached the policies.", ["reason"])
LOG_FAILURES = Counter("gatehouse_log_failures", "Replies sent although the log raised an error.")
_REVIEWS = Histogram(
    "gatehouse_review_seconds",
    "Time from reading a review to its reply, with the log.",
    ["phase", "operation", "verdict"],
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10),
)
_FINDINGS = Counter("gatehouse_findings", "Rules that failed or erred.", ["step", "mode", "status"])

_reviews = lru_cache(maxsize=None)(_REVIEWS.labels)
_findings = lru_cache(maxsize=4096)(_FINDINGS.labels)


def count(decision: Decision, seconds: float) -> None:
    review = decision.review
    verdict = "denied" if decision.denials else "patched" if decision.patch else "allowed"
    _reviews(review.phase, review.route.operation, verdict).observe(seconds)
    for result in decision.results:
        if result.outcome is not PASS and (status := result.outcome.status) in (Status.FAIL, Status.ERROR):
            step = "(namespaced)" if result.step.namespace else result.step.name
            _findings(step, result.mode.value, status.value).inc()


def exposition() -> bytes:
    return generate_latest(_registry())


def all_hold_a_release() -> bool:
    return _registry().get_sample_value("gatehouse_release") not in (None, NO_RELEASE)


def _registry() -> CollectorRegistry:
    if not (folder := os.environ.get(FOLDER_VARIABLE)):
        return REGISTRY
    for path in Path(folder).glob("gauge_livemin_*.db"):
        pid = int(path.stem.rpartition("_")[2])
        try:
            os.kill(pid, 0)
        except OSError:
            with suppress(FileNotFoundError):  # another worker saw it first
                mark_process_dead(pid)  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return registry
