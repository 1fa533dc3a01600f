"""Where one mutator undid or replaced what an earlier one wrote."""

from collections.abc import Iterator
from typing import NamedTuple

from admission.replay.findings import is_applied, title_of
from admission.spool.record import Record, RecordedResult
from admission.values import JsonObject


class Overwrite(NamedTuple):
    path: str
    """A JSON pointer."""
    first: str
    second: str
    """The rule whose value stays."""


def overwrites_in(record: Record) -> Iterator[Overwrite]:
    """For a mutating call's record. Only paths are read, so redaction does not matter."""
    earlier: list[tuple[RecordedResult, JsonObject]] = []
    for result in filter(is_applied, record["results"]):
        for operation in result["patch"]:
            for writer, written in earlier:
                if writer["step"] != result["step"] and _clash(written, operation):
                    path = max(written["path"], operation["path"], key=len)
                    yield Overwrite(path, title_of(writer), title_of(result))
        earlier += ((result, operation) for operation in result["patch"])


def _clash(first: JsonObject, second: JsonObject) -> bool:
    # Patches are derived from before and after, so an `add` never lands on a value.
    if second["op"] == "add":
        return bool(first["op"] == "remove" and first["path"] == second["path"])
    shorter, longer = sorted((f"{first['path']}/", f"{second['path']}/"), key=len)
    return longer.startswith(shorter)
