"""Notice when a rule reads a redacted value.

Rules test types with `type(value) is ...`, which no stand-in can notice. So a value that is known to be a
string becomes an object that notes any use, and the run is compared with one on plain strings.
Where the shape is not known, looking up the key counts as a read.
"""

import logging
from typing import Any, NoReturn

from admission import engine
from admission.cluster.queries import Cluster
from admission.decision import Decision
from admission.errors import Abort
from admission.release import Release
from admission.replay.calls import Call
from admission.review import Review
from admission.rule import Status
from admission.spool.redaction import MASK
from admission.values import Json, JsonObject, Path, dig_map, format_path

_OPERATIONS = (
    "getattribute eq ne lt le gt ge hash bool len iter contains getitem str repr format int float add radd"
)


def decide_watching(release: Release, review: Review, cluster: Cluster, call: Call) -> tuple[str, Decision]:
    """A redacted place that the decision rests on, if any, and the decision."""
    if not (redacted := call.record["redacted"]):
        return "", engine.decide(release, review, cluster)
    watch = _Watch()
    marked = Review(watch.marked(review.request, redacted), review.phase)
    # A step that trips over a marked value has not crashed, and must not be logged as if it had.
    engine.log.addFilter(_silent)
    try:
        probe = engine.decide(release, marked, cluster)
    finally:
        engine.log.removeFilter(_silent)
    if watch.read or not (call.masked or any(result.status is Status.ERROR for result in probe.results)):
        return watch.read, probe
    decision = engine.decide(release, review, cluster)
    return "" if _results(probe) == _results(decision) else "a value", decision


def _silent(_: logging.LogRecord) -> bool:
    return False


def _results(decision: Decision) -> list[object]:
    return [(r.title, r.status, r.outcome.violations, r.patch) for r in decision.results]


class _Watch:
    """Marks one request's redacted places. `read` names the first that was read."""

    def __init__(self) -> None:
        self.read = ""

    def marked(self, request: JsonObject, redacted: list[list[str | int]]) -> JsonObject:
        fields = {path[0] for path in redacted}
        marked = request.copy()
        if "userInfo" in fields:
            path = ("userInfo", "extra")
            marked["userInfo"] = dig_map(request, "userInfo") | {_Key(self, path): _Value(self, path)}
        if fields - {"userInfo"}:
            # By content and not by path, since a mutator may have moved what was masked.
            marked |= {field: self._mark(request.get(field), (field,)) for field in ("object", "oldObject")}
        return marked

    def note(self, path: Path) -> NoReturn:
        self.read = self.read or format_path(path)
        raise Abort("the value was redacted")

    def _mark(self, value: Json, path: Path) -> Json:
        if type(value) is list:
            return [self._mark(item, (*path, index)) for index, item in enumerate(value)]
        if type(value) is not dict:
            return _Value(self, path) if value == MASK else value
        strings = path[1:] in (("data",), ("stringData",)) or path[-2:] == ("metadata", "annotations")
        marked = {}
        for key, item in value.items():
            below = (*path, key)
            marked[_Key(self, below) if item == MASK and not strings else key] = self._mark(item, below)
        return marked


class _Key(str):
    """A map compares its keys only with one that has the same hash, so with a lookup of this very name."""

    watch: _Watch
    path: Path

    def __new__(cls, watch: _Watch, path: Path) -> "_Key":
        key = super().__new__(cls, path[-1])
        key.watch, key.path = watch, path
        return key

    def __eq__(self, other: object) -> bool:
        return bool(str.__eq__(self, other) is True and self.watch.note(self.path))

    __hash__ = str.__hash__


class _Value:
    def __init__(self, watch: _Watch, path: Path) -> None:
        self.place = watch, path


def _used(value: _Value, *_: Any) -> NoReturn:
    watch: _Watch
    watch, path = object.__getattribute__(value, "place")
    watch.note(path)


for _name in _OPERATIONS.split():
    setattr(_Value, f"__{_name}__", _used)
