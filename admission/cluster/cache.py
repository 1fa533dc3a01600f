"""A copy of one collection, kept current by a watch. It answers only while it is known to be fresh."""

import logging
import random
import threading
import time
from dataclasses import replace

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.base.wildcard import has_wildcard
from admission.cluster.api import Api, path_of
from admission.cluster.discovery import MAX_AGE_SECONDS, KindFinder
from admission.cluster.queries import Read
from admission.kube import kinds
from admission.values import JsonObject

WATCH_SECONDS = 12
"""The orderly end of a watch is the only sign of life from a quiet collection."""

_NEVER = float("-inf")
_MAX_PAUSE_SECONDS = 30.0

log = logging.getLogger(__name__)


def watched(reads: frozenset[Read]) -> set[Read]:
    """The collections to watch for these reads, each once. The namespace "" stands for all."""
    wanted = set()
    for read in reads:
        if known := kinds.by_kind(read.api_version.rpartition("/")[0], read.kind):
            read = replace(read, resource=read.resource or known.resource)
        named = not has_wildcard(read.api_version + (read.resource or read.kind))
        # Secrets are always read live, so that no process holds more of them than it was asked for.
        if read.cached and named and read.resource != "secrets":
            namespace = "" if has_wildcard(read.namespace) else read.namespace
            wanted.add(Read(read.api_version, read.resource, "" if read.resource else read.kind, namespace))
    return {read for read in wanted if not read.namespace or replace(read, namespace="") not in wanted}


class Cache:
    def __init__(self, api: Api, finder: KindFinder, read: Read) -> None:
        self._api = api
        self._finder = finder
        self._read = read
        self._resource = read.resource
        self._namespace = read.namespace
        self._objects: dict[str, dict[str, JsonObject]] = {}
        self._lists: dict[str, list[JsonObject]] = {}
        self._heard_at = _NEVER
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        threading.Thread(target=self._run, name=f"watch {read.resource or read.kind}", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def answers_for(self, api_version: str, resource: str, namespace: str) -> bool:
        return (
            resource == self._resource
            and api_version == self._read.api_version
            and self._namespace in ("", namespace)
            and time.monotonic() - self._heard_at < MAX_AGE_SECONDS
        )

    def get(self, namespace: str, name: str) -> JsonObject | None:
        return self._objects.get(namespace, {}).get(name)

    def objects(self, namespace: str) -> list[JsonObject]:
        """In the apiserver's order. It is the same list until something in it changes."""
        with self._lock:
            if namespace and namespace not in self._objects:
                return []
            if namespace not in self._lists:
                spaces = [namespace] if namespace else sorted(self._objects, key=lambda name: f"{name}/")
                self._lists[namespace] = [
                    obj for space in spaces for _, obj in sorted(self._objects[space].items())
                ]
            return self._lists[namespace]

    def _run(self) -> None:
        pause, reported = 0.0, ""
        while not self._stopped.wait(pause * random.uniform(0.5, 1)):
            started = time.monotonic()
            try:
                self._follow(self._path())
            except Exception as error:
                self._heard_at = _NEVER
                if str(error) != reported and not self._stopped.is_set():
                    what = f"{self._read.api_version} {self._resource or self._read.kind}"
                    log.warning("The watch of %s broke, so they are read live: %s", what, error)
                reported = str(error)
            lasted = time.monotonic() - started > WATCH_SECONDS
            pause = 0.5 if lasted else min(2 * pause + 0.5, _MAX_PAUSE_SECONDS)

    def _path(self) -> str:
        read = self._read
        if not read.resource:
            if not (found := self._finder.find(read.api_version, read.kind, Deadline())):
                raise LookupFailed("the cluster does not serve this kind")
            self._resource, self._namespace = found.resource, read.namespace if found.namespaced else ""
        return path_of(read.api_version, self._resource, self._namespace)

    def _follow(self, path: str) -> None:
        version = self._load(path)
        while not self._stopped.is_set():
            opened = time.monotonic()
            for event in self._api.watch(path, version, WATCH_SECONDS):
                if self._stopped.is_set():
                    return
                version = event["object"]["metadata"]["resourceVersion"]
                if event["type"] != "BOOKMARK":
                    self._apply(event["object"], gone=event["type"] == "DELETED")
            if time.monotonic() - opened < WATCH_SECONDS / 2:
                raise LookupFailed("the apiserver ended it early")
            # Not later: what this watch delivered last may have waited in a buffer.
            self._heard_at = opened

    def _load(self, path: str) -> str:
        started, version = time.monotonic(), ""
        objects: dict[str, dict[str, JsonObject]] = {}
        for page in self._api.pages(path):
            version = page.version
            for obj in page.objects:
                objects.setdefault(obj["metadata"].get("namespace", ""), {})[obj["metadata"]["name"]] = obj
        with self._lock:
            self._objects, self._lists, self._heard_at = objects, {}, started
        return version

    def _apply(self, obj: JsonObject, *, gone: bool) -> None:
        namespace, name = obj["metadata"].get("namespace", ""), obj["metadata"]["name"]
        with self._lock:
            named = self._objects.setdefault(namespace, {})
            named[name] = obj
            if gone:
                del named[name]
            if not named:
                del self._objects[namespace]
            self._lists.pop(namespace, None)
            self._lists.pop("", None)
