"""The cluster as a replay sees it: what was recorded and, on request, what is there now."""

from functools import lru_cache

from admission import kinds
from admission.cluster.offline import NoCluster
from admission.cluster.queries import (
    Access,
    ApiCall,
    Cluster,
    Discover,
    Get,
    HttpCall,
    ImageQuery,
    ListObjects,
    Now,
    Query,
    Roles,
    Seed,
)
from admission.cluster.recorded import NotRecorded, RecordedCluster
from admission.errors import LookupFailed
from admission.images.queries import Prefetch
from admission.limits import Deadline
from admission.replay.calls import Call, Request
from admission.values import Json

# A list of what is harmless, so that a new kind of query is never asked by mistake.
# The live cluster makes an ApiCall's POST a dry run.
_ONLY_READ = (Get, ListObjects, ApiCall, Discover, Roles, Access, ImageQuery, Prefetch)


class LiveLookups:
    """Passes on the queries that change nothing. Requests repeat them, so recent answers are kept."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.ask = lru_cache(maxsize=256)(self._ask)

    def _ask(self, query: Query) -> Json | LookupFailed:
        if not isinstance(query, _ONLY_READ) and not (isinstance(query, HttpCall) and query.method == "GET"):
            return LookupFailed("it could have a side effect")
        try:
            return self._cluster.answer(query, Deadline())
        except LookupFailed as error:
            return error


class PastCluster:
    """For one call. A rule may absorb a failed lookup, so `missing` notes what had no answer."""

    def __init__(self, request: Request, call: Call, live: LiveLookups | None) -> None:
        self._request = request
        self._call = call
        self._live = live
        self.missing = ""
        self.went_live = False

    def answer(self, query: Query, deadline: Deadline) -> Json:
        # The request's other calls were a moment away, so what they learnt holds too.
        for call in dict.fromkeys((self._call, *self._request.calls)):
            try:
                return RecordedCluster(call.record["facts"]).answer(query, deadline)
            except NotRecorded:
                continue
        match query:
            case Now():
                return self._request.moment.isoformat()
            case Prefetch() if self._live is None:
                return None
            case Seed():
                return self._call.id
            case Discover(api_version, kind) if kinds.by_kind(api_version.rpartition("/")[0], kind):
                return NoCluster().answer(query, deadline)
        return self._look_up(query)

    def _look_up(self, query: Query) -> Json:
        if self._live is None:
            self.missing = f"{_describe(query)} was not recorded"
            raise NotRecorded(self.missing)
        self.went_live = True
        if isinstance(answer := self._live.ask(query), LookupFailed):
            self.missing = f"{_describe(query)} was not recorded, and cannot be made now"
            raise NotRecorded(self.missing)
        return answer


def _describe(query: Query) -> str:
    """With no name or address, which may be made from a secret."""
    if isinstance(query, Get | ListObjects):
        return f"a lookup of {query.resource}"
    return f"a lookup ({type(query).__name__})"
