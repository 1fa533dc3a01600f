"""Keep Secret values out of a record.

A value can be decoded or reshaped, so nothing here searches for one. It follows where one could have gone:
into the object, into the steps that saw it, and into the lookups that they made.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial

from admission.cluster.door import Facts
from admission.cluster.queries import Get, Now, Query, Read, Roles
from admission.cluster.recorded import record_facts, recorded_key
from admission.decision import Decision
from admission.release import Release
from admission.review import Phase, Route
from admission.rule import Mode
from admission.spool.masking import Masks
from admission.spool.plain_mutators import is_plain
from admission.spool.settings import MaskSettings
from admission.values import Json, JsonObject, Path, dig, dig_list, dig_map, without
from admission.wildcard import has_wildcard, wildcard_match

MASK = "[redacted]"

Patterns = tuple[tuple[str, ...], ...]

# kubectl, kapp, Rancher and others keep a copy of the whole object in an annotation.
_COPIES: Patterns = tuple(
    ("metadata", "annotations", key) for key in ("*last-applied*", "*/original*", "*/applied")
)
_BUILT_IN: dict[str, Patterns] = {
    "secret": (("data", "*"), ("stringData", "*"), ("metadata", "annotations", "*token-secret*")),
    "secretlist": (("items",),),
    "list": (("items",),),
    "tokenrequest": (("status", "token"),),
    "tokenreview": (("spec", "token"),),
}
_WHOLE_OBJECT = ("", "status", "ephemeralcontainers", "resize")
"""The subresources whose reviews carry the parent object."""


@dataclass(slots=True)
class Redacted:
    request: JsonObject
    paths: list[Path]
    """In the request. Nothing is known at or below them."""
    facts: JsonObject
    exposed: range | set[int]
    """The results, by position, whose messages and patch values may hold a secret."""


class Redactor:
    def __init__(self, settings: MaskSettings | None = None) -> None:
        self.masks = Masks(settings)
        self._extra = self.masks.settings.hidden
        self._patterns = lru_cache(maxsize=1024)(self._find_patterns)

    def redact(self, decision: Decision, release: Release | None) -> Redacted:
        review = decision.review
        request, route = review.request, review.route
        paths: list[Path] = []
        copies = release is not None and _copy_test(release)(route)
        secret_queries = self._secret_queries(decision.facts)
        if secret_queries and review.phase is Phase.MUTATE:
            copies = copies or any(r.read_secret and r.mode is Mode.ENFORCE for r in decision.results)
        for field in ("object", "oldObject"):
            if (obj := request.get(field)) and copies:
                request = request | {field: _name_only(obj)}
                paths.append((field,))
            elif obj and (found := self._places(obj, route.kind)):
                request = request | {field: _masked(obj, found)}
                paths += [(field, *path) for path in found]
        sensitive = bool(paths) or route.kind.lower() in _BUILT_IN or self._mutated_into_one(decision)
        if "extra" in (user := review.user):
            request = request | {"userInfo": without(user, "extra")}
            paths.append(("userInfo", "extra"))
        if not sensitive and not secret_queries:
            return Redacted(request, paths, record_facts(decision.facts), range(0))
        facts = _safe_facts(decision, secret_queries, sensitive)
        return Redacted(request, paths, facts, _exposed(decision, secret_queries, sensitive))

    def _find_patterns(self, kind: str) -> Patterns:
        kind = kind.lower()
        extra = (path.segments for path in self._extra if wildcard_match(path.kind, kind))
        return (*_BUILT_IN.get(kind, ()), *extra)

    def _places(self, obj: Json, kind: str) -> list[Path]:
        """An object counts as the request's kind and as the one that it claims."""
        claimed = dig(obj, "kind")
        patterns = self._patterns(kind)
        if claimed != kind and type(claimed) is str:
            patterns += self._patterns(claimed)
        if not patterns:
            return []
        found = [path for pattern in patterns for path in _matches(obj, pattern, ())]
        copies = [path for pattern in _COPIES for path in _matches(obj, pattern, ())]
        # A copy may also hold a value that the object itself has lost.
        if (
            found
            or kind.lower() in _BUILT_IN
            or _copy_may_hold(dig(obj, "metadata", "annotations"), patterns)
        ):
            found += copies
        places = set(found)
        return [p for p in dict.fromkeys(found) if not any(p[:end] in places for end in range(1, len(p)))]

    def _mutated_into_one(self, decision: Decision) -> bool:
        kind = decision.review.route.kind
        return bool(self._extra) and any(
            result.patch and self._places(result.outcome.object, kind) for result in decision.results
        )

    def _secret_queries(self, facts: Facts) -> set[Query]:
        answers = facts.answers
        if not self._extra and not facts.secret_reads:
            return set()
        return {query for query in answers if query.reads_secret or self._holds_extra(answers[query])}

    def _holds_extra(self, answer: Json) -> bool:
        # The items of a list that comes straight from the apiserver have no kind of their own.
        kind = str(dig(answer, "kind") or "").removesuffix("List")
        objects = answer if type(answer) is list else dig_list(answer, "items") or [answer]
        return any(type(obj) is dict and self._places(obj, kind) for obj in objects)


@lru_cache(maxsize=2)
def _copy_test(release: Release) -> Callable[[Route], bool]:
    """A cache for each release, so that none keeps an old release alive."""
    return lru_cache(maxsize=8192)(partial(_may_hold_copies, release))


def _may_hold_copies(release: Release, route: Route) -> bool:
    """Whether a mutator may have written a secret into this route's objects.

    It did so in another call, which may have met another replica: the mutating call before this
    validating one, the first round of a reinvocation, or an earlier request for the same object.
    """
    routes = {route}
    if route.subresource in _WHOLE_OBJECT:
        routes |= {route._replace(operation=verb, subresource="") for verb in ("CREATE", "UPDATE")}
    is_secret = route.kind.lower() in _BUILT_IN
    return any(
        (is_secret and not is_plain(release, planned)) or any(map(_may_read_secrets, planned.rule.reads))
        for one in routes
        for planned in release.plan(Phase.MUTATE, one)
        if (planned.mode or planned.rule.mode) is Mode.ENFORCE
    )


def _may_read_secrets(read: Read) -> bool:
    in_core = read.api_version in ("v1", "*")
    named = (read.resource or read.kind).lower()
    return in_core and named in ("secrets", "secret", "*", "serviceaccounts/token")


def _copy_may_hold(annotations: Json, patterns: Patterns) -> bool:
    """Whether a copy among these annotations names every key of some pattern."""
    text = str(annotations)
    return any(all(f'"{key}"' in text for key in pattern if _is_literal(key)) for pattern in patterns)


def _is_literal(segment: str) -> bool:
    return not has_wildcard(segment) and not segment.isdigit()


def _matches(value: Json, pattern: tuple[str, ...], path: Path) -> Iterator[Path]:
    if value is None:
        return
    if not pattern or (pattern[0] == "*" and type(value) not in (dict, list)):
        yield path
    elif type(value) in (dict, list):
        for key, item in value.items() if type(value) is dict else enumerate(value):
            if wildcard_match(pattern[0], str(key)):
                yield from _matches(item, pattern[1:], (*path, key))


def _masked(value: Json, paths: list[Path]) -> Json:
    """One copy of each map on the way, however many of its keys are masked."""
    if () in paths:
        return MASK
    below: dict[str | int, list[Path]] = {}
    for path in paths:
        below.setdefault(path[0], []).append(path[1:])
    copy = value.copy()
    for key, rest in below.items():
        copy[key] = _masked(value[key], rest)
    return copy


def _name_only(obj: JsonObject) -> JsonObject:
    metadata = dig_map(obj, "metadata")
    names = {key: metadata[key] for key in ("name", "generateName", "namespace") if key in metadata}
    return {"apiVersion": obj.get("apiVersion"), "kind": obj.get("kind"), "metadata": names}


def _exposed(decision: Decision, secret_queries: set[Query], sensitive: bool) -> range | set[int]:
    results = decision.results
    # The engine notes which step read a Secret, but not which one read a configured path.
    if sensitive or not all(query.reads_secret for query in secret_queries):
        return range(len(results))
    readers = {index for index, result in enumerate(results) if result.read_secret}
    writers = [index for index in readers if results[index].patch]
    return readers.union(range(min(writers), len(results))) if writers else readers


def _safe_facts(decision: Decision, secret_queries: set[Query], sensitive: bool) -> JsonObject:
    """Once a secret is known, a later lookup may carry it in its address, and get it back in the answer.

    The seed goes too: a generated password follows from it.
    """
    recorded = record_facts(decision.facts)
    own_namespace = Get("v1", "namespaces", "", decision.review.namespace)
    safe: JsonObject = {}
    for query in decision.facts.answers:
        if not sensitive or type(query) in (Now, Roles) or query == own_namespace:
            key = recorded_key(query)
            safe[key] = {"redacted": True} if query in secret_queries else recorded[key]
        sensitive = sensitive or query in secret_queries
    return safe
