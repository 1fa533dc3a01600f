"""Tell when a collection changes. It reads only metadata, and holds no object."""

import logging
import threading
import time
from collections.abc import Callable

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.api import MAX_LIST_BYTES, METADATA, METADATA_LIST, Api, ApiError
from admission.values import JsonObject, dig_list, dig_map

WATCH_SECONDS = 60
LONGEST_PAUSE_SECONDS = 30.0

LISTED = "LISTED"
"""Stands for whatever happened while nothing was watching."""

_PROOF_SECONDS = 1.0
"""The apiserver refuses a watch at once, so one that has lasted this long works."""

log = logging.getLogger(__name__)


class ChangeWatch:
    """Calls `tell` from its own thread, with the type of an event and the object's name.

    A change of nothing but status or labels is not told, unless `every_write` is set.
    """

    def __init__(
        self,
        api: Api,
        path: str,
        tell: Callable[[str, str], None],
        *,
        name: str = "",
        every_write: bool = False,
    ) -> None:
        self._api, self._path, self._tell, self._every_write = api, path, tell, every_write
        self._fields = name and f"metadata.name={name}"
        self._failing_until = 0.0
        self._stopped = threading.Event()
        threading.Thread(target=self._run, name=f"watch {path}", daemon=True).start()

    @property
    def works(self) -> bool:
        return time.monotonic() > self._failing_until

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        pause, reported = 0.0, ""
        while not self._stopped.wait(pause):
            started = time.monotonic()
            self._failing_until = min(self._failing_until, started + _PROOF_SECONDS)
            try:
                self._follow()
            except Exception as error:
                self._failing_until = float("inf")
                # A CRD has been deleted, or the version to go on from has expired: neither is a fault.
                is_usual = isinstance(error, ApiError) and error.status in (404, 410)
                if not is_usual and str(error) != reported and not self._stopped.is_set():
                    log.warning("%s cannot be watched, so it is polled: %s", self._path, error)
                reported = str(error)
            lasted = time.monotonic() - started > WATCH_SECONDS
            pause = 0.5 if lasted else min(2 * pause + 0.5, LONGEST_PAUSE_SECONDS)

    def _follow(self) -> None:
        query = {"fieldSelector": self._fields}
        listed = self._api.call(
            "GET", self._path, Deadline(), query=query, accept=METADATA_LIST, max_bytes=MAX_LIST_BYTES
        )
        version = dig_map(listed, "metadata")["resourceVersion"]
        marks = {one["metadata"]["uid"]: self._mark(one["metadata"]) for one in dig_list(listed, "items")}
        self._tell(LISTED, "")
        while not self._stopped.is_set():
            opened, before = time.monotonic(), version
            for event in self._api.watch(
                self._path, version, WATCH_SECONDS, fields=self._fields, accept=METADATA
            ):
                if self._stopped.is_set():
                    return
                metadata = event["object"]["metadata"]
                version = metadata["resourceVersion"]
                if event["type"] == "DELETED":
                    marks.pop(metadata["uid"], None)
                elif event["type"] == "BOOKMARK" or marks.get(metadata["uid"]) == self._mark(metadata):
                    continue
                else:
                    marks[metadata["uid"]] = self._mark(metadata)
                self._tell(event["type"], metadata["name"])
            if version == before and time.monotonic() - opened < _PROOF_SECONDS:
                raise LookupFailed("the apiserver ends the watch at once")

    def _mark(self, metadata: JsonObject) -> int:
        if self._every_write:
            return hash(metadata["resourceVersion"])
        return hash((metadata.get("generation"), *sorted(dig_map(metadata, "annotations").items())))
