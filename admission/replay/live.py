"""Lookups that a draft makes now, in a replay or the playground.

A draft's verdict tells one bit of whatever it reads, so hiding its output would not do. It gets the answers
as the log would store them, and may not ask what the cluster would answer by a masked value.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from urllib.parse import parse_qsl, urlencode, urlsplit

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.queries import (
    Access,
    AnswerSource,
    ApiCall,
    Discover,
    Get,
    HttpCall,
    ListObjects,
    Query,
    Roles,
)
from admission.engine.release import Release
from admission.images.queries import ImageQuery, Prefetch
from admission.kube.manifest_review import manifest_review
from admission.kube.read_paths import Pattern
from admission.replay.masks import masks_in
from admission.spool.masking import masked
from admission.spool.redaction import Redactor
from admission.spool.settings import MaskSettings
from admission.values import Json, JsonObject, dig, dig_list

_OPEN_PATHS = ("api", "apis", "version", "openapi")
_OPEN_SUBRESOURCES: tuple[list[str], ...] = ([], ["status"], ["scale"])
_ACCESS_REVIEWS = re.compile(
    r"/apis/authorization\.k8s\.io/\w+/(namespaces/[a-z0-9-]+/)?(local|self)?subject(access|rules)reviews/?"
)
_SELECTED_KEY = re.compile(r"(?:^|,)[\s!]*([^\s,=!<>()]+)")
_VALUE_SET = re.compile(r"\([^()]*\)")
_NAME_FIELDS = ("metadata.name", "metadata.namespace")


class Withheld(LookupFailed):
    """A draft may not ask this. The text is the same whatever the cluster holds."""


class LiveLookups:
    """Requests repeat their lookups, so recent answers are kept. `release` is the live one."""

    def __init__(self, cluster: AnswerSource, masks: MaskSettings, release: Release | None = None) -> None:
        self._cluster = cluster
        self._release = release
        self._redactor = Redactor(masks)
        self.ask = lru_cache(maxsize=256)(self._ask)
        self._is_masked_in = lru_cache(maxsize=256)(self._find_masked_in)

    def _ask(self, query: Query) -> Json | LookupFailed:
        if why := _why_withheld(query):
            return Withheld(why)
        try:
            if any(self._is_masked_in(*pair) for pair in _selections(query)):
                return Withheld("it selects by a value that is redacted")
            return self._masked_answer(query)
        except LookupFailed as error:
            return error

    def _masked_answer(self, query: Query) -> Json:
        answer = self._cluster.answer(query, Deadline())
        for obj in {
            (one["kind"], str(dig(one, "metadata", "namespace"))): one for one in _objects_in(answer)
        }.values():
            if ("object",) in self._redactor.masked_request(manifest_review(obj), self._release)[1]:
                raise Withheld("a mutator can write a Secret's value into such objects")
        return masked(answer, self._redactor.masks.paths_in(answer))

    def _find_masked_in(self, query: Query, field: Pattern) -> bool:
        objects = _objects_in(self._masked_answer(query))
        return any(path == field[: len(path)] for obj in objects for path in masks_in(obj))


def _objects_in(answer: Json) -> list[JsonObject]:
    """The items of a list that comes straight from the apiserver get the kind that they lack."""
    if type(answer) is not list:
        kind = str(dig(answer, "kind")).removesuffix("List")
        header = {"apiVersion": dig(answer, "apiVersion"), "kind": kind}
        answer = [header | item for item in dig_list(answer, "items") if type(item) is dict] or [answer]
    return [one for one in answer if all(type(dig(one, key)) is str for key in ("apiVersion", "kind"))]


def _why_withheld(query: Query) -> str:
    """It lists what is harmless, so that a new kind of query is never asked by mistake."""
    if query.reads_secret:
        return "Secrets are not read for a draft"
    match query:
        case Get(_, resource) | ListObjects(_, resource):
            is_open = "/" not in resource
        case ApiCall(method="GET"):
            is_open = _reads_objects(query)
        # Any other dry run would pass through mutators, which can read Secrets.
        case ApiCall(path, "POST") if _ACCESS_REVIEWS.fullmatch(path):
            is_open = True
        case HttpCall(method="GET") | Discover() | Roles() | Access() | ImageQuery() | Prefetch():
            is_open = True
        case _:
            return "it could have a side effect"
    return "" if is_open else "only objects are read for a draft, and no log, proxy or watch"


def _reads_objects(call: ApiCall) -> bool:
    url, segments = urlsplit(call.path), call.segments
    if segments[:1] == ["watch"] or "watch" in dict(parse_qsl(url.query, keep_blank_values=True)):
        return False
    below = segments[2:] if segments[:1] == ["namespaces"] and len(segments) > 2 else segments
    return url.path.lstrip("/").partition("/")[0] in _OPEN_PATHS and below[2:] in _OPEN_SUBRESOURCES


def _selections(query: Query) -> Iterator[tuple[Query, Pattern]]:
    """Each field that the query selects by, with a query for all the objects that have that field."""
    if isinstance(query, ListObjects):
        for key in _keys(query.selector):
            yield replace(query, selector=key), ("metadata", "labels", key)
    elif isinstance(query, ApiCall):
        url = urlsplit(query.path)
        for name, selector in parse_qsl(url.query):
            for key in _keys(selector):
                if name == "labelSelector":
                    yield ApiCall(f"{url.path}?{urlencode({name: key})}"), ("metadata", "labels", key)
                elif name == "fieldSelector" and key not in _NAME_FIELDS:
                    yield ApiCall(url.path), tuple(key.split("."))


def _keys(selector: str) -> list[str]:
    return [*_SELECTED_KEY.findall(_VALUE_SET.sub("", selector))]
