"""Tell that an object has changed, without keeping it."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from functools import cache

import orjson

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.api import MAX_LIST_BYTES, PAGE_SECONDS, PAGE_SIZE, path_of
from admission.cluster.live import LiveCluster
from admission.cluster.queries import Get, ListObjects
from admission.engine.generation.plan import Place, place_in
from admission.values import Json, JsonObject, dig, dig_map
from portal.generation.evaluating import Source

MAX_SINGLE_READS = 20
"""Of one resource. Past that, one list of metadata costs the apiserver less."""

_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"


def digest(*values: Json) -> str:
    return hashlib.blake2s(orjson.dumps(values, option=orjson.OPT_SORT_KEYS), digest_size=16).hexdigest()


def version_of(answer: Json) -> str:
    """For an object, a list of them, None or a failure. A change of status alone does not count."""
    if answer is None or isinstance(answer, LookupFailed):
        return "" if answer is None else "unknown"
    if type(answer) is list:
        return digest(sorted(map(version_of, answer)))
    metadata = dig_map(answer, "metadata")
    fields = ("generation", "labels", "annotations") if "generation" in metadata else ("resourceVersion",)
    return digest(*map(metadata.get, ("uid", *fields)))


def is_alive(obj: JsonObject | None, uid: str) -> bool:
    """A deletion that waits for finalizers cannot be taken back, so it counts as done."""
    return dig(obj, "metadata", "uid") == uid and not dig(obj, "metadata", "deletionTimestamp")


def stored_sources(answers: dict[Source, Json]) -> list[Json]:
    return [[type(query) is Get, _address(query), version_of(answer)] for query, answer in answers.items()]


def _address(query: Source) -> list[str]:
    last = query.name if isinstance(query, Get) else query.selector
    return [query.api_version, query.resource, query.namespace, last]


class Snapshot:
    """The metadata of objects, each read once."""

    def __init__(self, cluster: LiveCluster) -> None:
        self._cluster = cluster
        self._known: dict[Place, JsonObject | None] = {}
        self._list_version = cache(
            lambda *fields: version_of(cluster.answer(ListObjects(*fields), Deadline()))
        )

    def expect(self, places: Iterable[Place], selector: str = "") -> None:
        """Reads ahead. Whatever the lists lack, or may not show, is still asked for by name."""
        wanted = set(places) - self._known.keys()
        for resource, count in Counter(place[:2] for place in wanted).items():
            if count > MAX_SINGLE_READS:
                try:
                    self._read_all(Place(*resource, "", ""), wanted, selector)
                except LookupFailed:
                    continue

    def get(self, place: Place) -> JsonObject | None:
        """Raises LookupFailed."""
        if place not in self._known:
            found = self._cluster.answer(Get(*place), Deadline())
            self._known[place] = found and {"metadata": found["metadata"]}
        return self._known[place]

    def source_version(self, by_name: bool, fields: list[str]) -> str:
        try:
            return version_of(self.get(Place(*fields))) if by_name else self._list_version(*fields)
        except LookupFailed as error:
            return version_of(error)

    def _read_all(self, collection: Place, wanted: set[Place], selector: str) -> None:
        token = ""
        while True:
            page = self._cluster.api.call(
                "GET",
                path_of(*collection[:2]),
                Deadline(PAGE_SECONDS),
                query={"limit": PAGE_SIZE, "continue": token, "labelSelector": selector},
                accept=_METADATA,
                max_bytes=MAX_LIST_BYTES,
            )
            for item in page["items"] or ():
                if (place := place_in(collection, item)) in wanted:
                    self._known[place] = {"metadata": item["metadata"] | {"managedFields": None}}
            if not (token := dig(page, "metadata", "continue")):
                return
