"""PolicyReports as YAML: for each namespace, as many as it takes to stay small enough for kubectl."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from admission.offline.output.policy_report import policy_report
from admission.offline.output.text import yaml_document
from admission.registration.names import DOMAIN
from admission.spool.record import json_bytes
from admission.values import JsonObject
from portal.reports.content import Content

MAX_RESULT_BYTES = 200 * 1024
"""Of one report. `kubectl apply` keeps a copy in an annotation, which may hold 256 KiB."""


def write(content: Content) -> Iterator[bytes]:
    name, is_empty = f"gatehouse-{content.title.lower()}", True
    for namespace, entries in groupby(content.entries(), lambda entry: entry.namespace):
        for number, results in enumerate(parts(entry.result for entry in entries), 1):
            is_empty = False
            yield _document(f"{name}-{number}", results, namespace, content)
    if is_empty:
        yield _document(f"{name}-1", [], "", content)


def parts(results: Iterable[JsonObject]) -> Iterator[list[JsonObject]]:
    part: list[JsonObject] = []
    size = 0
    for result in results:
        text = json_bytes(result)
        length = len(text) + 5 * sum(map(text.count, b"<>&"))  # Go writes each of these as \u00XX
        if part and size + length > MAX_RESULT_BYTES:
            yield part
            part, size = [], 0
        part.append(result)
        size += length
    if part:
        yield part


def _document(name: str, results: list[JsonObject], namespace: str, content: Content) -> bytes:
    report = policy_report(name, results, Counter(result["result"] for result in results), namespace)
    report["metadata"]["annotations"] = {f"{DOMAIN}/cluster": content.cluster}
    return yaml_document(report).encode()
