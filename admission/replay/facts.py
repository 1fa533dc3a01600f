"""The cluster as a replay sees it: what was recorded and, on request, what is there now."""

from collections.abc import Iterable

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.no_cluster import NoCluster
from admission.cluster.queries import NAMESPACES, Discover, Get, ListObjects, Now, Query, Seed
from admission.cluster.recorded import NotRecorded, RecordedCluster, recorded_key
from admission.engine.release import Planned
from admission.images.queries import Prefetch
from admission.kube import kinds
from admission.kube.read_paths import OBJECTS
from admission.kube.review import Review
from admission.replay.calls import Call, Request
from admission.replay.live import LiveLookups, Withheld
from admission.replay.masks import masks_in
from admission.values import Json, Path, dig

NOT_RECORDED = "was not recorded"


class PastCluster:
    """For one call. A rule may absorb a failed lookup, so `missing` notes what had no answer."""

    def __init__(
        self, request: Request, call: Call, live: LiveLookups | None, rules: Iterable[Planned]
    ) -> None:
        self._parent = _parent_lookup(call.review, rules)
        self._request = request
        self._call = call
        self._live = live
        self.missing = ""
        self.masked: list[Path] = []
        """In the object that rules were given in place of a subresource."""

    def answer(self, query: Query, deadline: Deadline) -> Json:
        answer = self._find(query, deadline)
        paths = masks_in(answer)
        if query == self._parent:
            self.masked += [(name, *path) for name in OBJECTS for path in paths]
        elif paths:  # a rule's paths say nothing of what it reads in any other answer
            self.missing = f"{_describe(query)} gives a value that is redacted"
            raise NotRecorded(self.missing)
        return answer

    def _find(self, query: Query, deadline: Deadline) -> Json:
        # The request's other calls were a moment away, so what they learnt holds too.
        for call in dict.fromkeys((self._call, *self._request.calls)):
            try:
                return RecordedCluster(call.record["facts"]).answer(query, deadline)
            except NotRecorded:
                rest = dig(call.record["facts"], recorded_key(query), "rest")
                # A setting may have been changed since, so that a live lookup gives more.
                if rest and (query == self._parent or self._live is None):
                    return rest
        match query:
            case Now():
                return self._request.moment.isoformat()
            case Prefetch() if self._live is None:
                return None
            case Get(dispensable=True) if self._live is None:
                return None
            case Seed():
                return self._call.id
            case Discover(api_version, kind) if kinds.by_kind(api_version.rpartition("/")[0], kind):
                return NoCluster().answer(query, deadline)
        return self._look_up(query)

    def _look_up(self, query: Query) -> Json:
        if self._live is None:
            self.missing = f"{_describe(query)} {NOT_RECORDED}"
            raise NotRecorded(self.missing)
        if isinstance(answer := self._live.ask(query), LookupFailed):
            why = f": {answer}" if isinstance(answer, Withheld) else ""
            self.missing = f"{_describe(query)} {NOT_RECORDED}, and cannot be made now{why}"
            raise NotRecorded(self.missing)
        return answer


def _parent_lookup(review: Review, rules: Iterable[Planned]) -> Get | None:
    """The engine's for the object behind a Scale or a Binding, unless a rule may make the same one itself."""
    route = review.route
    if route.subresource not in ("scale", "binding") or any(p.rule.reads - {NAMESPACES} for p in rules):
        return None
    api_version = f"{route.group}/{route.version}".removeprefix("/")
    return Get(api_version, route.resource, route.namespace, review.name)


def _describe(query: Query) -> str:
    """With no name or address, which may be made from a secret."""
    if isinstance(query, Get | ListObjects):
        return f"a lookup of {query.resource}"
    return f"a lookup ({type(query).__name__})"
