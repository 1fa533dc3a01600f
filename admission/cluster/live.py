"""The cluster and the allowed hosts, as they are now."""

import pkgutil
import threading
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import orjson

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline, reply_size
from admission.cluster.api import Api, ApiError, is_segment, path_of
from admission.cluster.cache import Cache, watched
from admission.cluster.connection import Connection
from admission.cluster.discovery import KindFinder
from admission.cluster.hosts import AllowedHosts
from admission.cluster.no_cluster import NoCluster
from admission.cluster.queries import (
    Access,
    ApiCall,
    Discover,
    Get,
    HttpCall,
    ListObjects,
    Query,
    Read,
    Roles,
    Service,
    ServiceQuery,
    Write,
)
from admission.cluster.reply_cache import Replies
from admission.cluster.roles import BoundRoles
from admission.kube.selectors import labels_of, parse_selector
from admission.values import Json, JsonObject, dig

if TYPE_CHECKING:
    from admission.cluster.outbound import Outbound

AUTHORIZATION = "authorization.k8s.io/v1"
_RBAC = "rbac.authorization.k8s.io/v1"


def open_cluster(connection: Connection) -> "Surroundings":
    """Calls nothing yet. Raises BadConnection for a kubeconfig that cannot be used."""
    return LiveCluster(Api(connection), connection) if connection.has_cluster else Surroundings(connection)


class Surroundings(NoCluster):
    """What a process can reach with no cluster: the allowed hosts, and registries."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._services: dict[str, Service] = {}
        self._outbound: Outbound | None = None
        self._replies = Replies(self)
        self._lock = threading.RLock()  # a service may ask for `outbound` as it opens

    @property
    def outbound(self) -> "Outbound":
        from admission.cluster.outbound import Outbound

        with self._lock:
            self._outbound = self._outbound or Outbound(AllowedHosts(self.connection.allowed_hosts))
            return self._outbound

    def _service(self, name: str) -> Service:
        if (service := self._services.get(name)) is None:
            open_service = pkgutil.resolve_name(name)
            with self._lock:
                service = self._services[name] = self._services.get(name) or open_service(self)
        return service

    def answer(self, query: Query, deadline: Deadline) -> Json:
        if isinstance(query, ApiCall | HttpCall) and query.max_age:
            return self._replies.answer(query, deadline)
        if isinstance(query, HttpCall):
            return self.outbound.answer(query, deadline)
        if isinstance(query, ServiceQuery) and query.is_served(self.connection):
            return self._service(query.service).answer(query, deadline)
        return super().answer(query, deadline)

    def follow(self, reads: frozenset[Read]) -> None:
        """Watch what these reads ask to be cached, and nothing else. It waits for nothing."""

    def close(self) -> None:
        if self._outbound:
            self._outbound.close()
        for service in tuple(self._services.values()):
            service.close()


class LiveCluster(Surroundings):
    def __init__(self, api: Api, connection: Connection) -> None:
        super().__init__(connection)
        self.api = api
        self._finder = KindFinder(api)
        self._caches: dict[Read, Cache] = {}
        self._roles = BoundRoles([], [])

    def follow(self, reads: frozenset[Read]) -> None:
        old = self._caches
        self._caches = {read: old.get(read) or Cache(self.api, self._finder, read) for read in watched(reads)}
        for read in old.keys() - self._caches.keys():
            old[read].stop()

    def close(self) -> None:
        self.follow(frozenset())
        self.api.close()
        super().close()

    def answer(self, query: Query, deadline: Deadline) -> Json:
        match query:
            case Get():
                return self._get(query, deadline)
            case ListObjects():
                return self._list(query, deadline)
            case ApiCall(max_age=0):
                return self._call(query, deadline)
            case Discover(api_version, kind):
                if not (found := self._finder.find(api_version, kind, deadline)):
                    return None
                chosen = {} if found.api_version == api_version else {"apiVersion": found.api_version}
                return {"resource": found.resource, "namespaced": found.namespaced, **chosen}
            case Roles():
                return self._bound_roles(deadline).answer(query)
            case Access(spec):
                path = path_of(AUTHORIZATION, "subjectaccessreviews")
                return self.api.call("POST", path, deadline, {"spec": orjson.loads(spec)})["status"]
            case Write():
                return self._write(query, deadline)
        return super().answer(query, deadline)

    def _cache(self, query: Get | ListObjects) -> Cache | None:
        for cache in self._caches.values():
            if cache.answers_for(query.api_version, query.resource, query.namespace):
                return cache
        return None

    def _get(self, query: Get, deadline: Deadline) -> JsonObject | None:
        if (cache := self._cache(query)) and (found := cache.get(query.namespace, query.name)):
            return found
        if not is_segment(query.name) or not is_segment(query.namespace or "-"):
            return None
        # A miss is never trusted: an object is often used the moment after it was made.
        return self.api.get(path_of(query.api_version, query.resource, query.namespace, query.name), deadline)

    def _list(self, query: ListObjects, deadline: Deadline) -> list[JsonObject]:
        if cache := self._cache(query):
            objects = cache.objects(query.namespace)
            if not query.selector:
                return objects
            try:
                selects = parse_selector(query.selector).matches
            except ValueError:
                pass  # the apiserver knows more operators, and words the refusal
            else:
                return [obj for obj in objects if selects(labels_of(obj))]
        path = path_of(query.api_version, query.resource, query.namespace)
        objects = self.api.page(path, deadline, {"labelSelector": query.selector}).objects
        deadline.spend(reply_size(objects))  # the door cannot tell this list from a cache's
        return objects

    def _bound_roles(self, deadline: Deadline) -> BoundRoles:
        local = self._list(ListObjects(_RBAC, "rolebindings"), deadline)
        wide = self._list(ListObjects(_RBAC, "clusterrolebindings"), deadline)
        if not (roles := self._roles).is_of(local, wide):
            self._roles = roles = BoundRoles(local, wide)
        return roles

    def _call(self, query: ApiCall, deadline: Deadline) -> Json:
        try:
            body = orjson.loads(query.body) if query.body and query.method == "POST" else None
        except orjson.JSONDecodeError:
            raise LookupFailed("the body of an API call must be JSON") from None
        try:
            return self.api.call(query.method, _checked_target(query), deadline, body)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def _write(self, query: Write, deadline: Deadline) -> JsonObject:
        body = orjson.loads(query.body)
        path = path_of(query.api_version, query.resource, query.namespace, query.name)
        below = f"/{quote(query.subresource, safe='')}" if query.subresource else ""
        replacing = bool(dig(body, "metadata", "resourceVersion"))
        target = path + below if replacing or below else path.rpartition("/")[0]
        try:
            stored = self.api.call("PUT" if replacing else "POST", target, deadline, body)
        except ApiError as error:
            if error.status == 409 or (error.status == 404 and replacing):
                return {"written": False, "object": self.api.get(path, deadline)}
            raise
        return {"written": True, "object": stored}


def _checked_target(call: ApiCall) -> str:
    """The path that the door judged, spelt so that the apiserver cannot read another into it."""
    url = urlsplit(call.path)
    parts = [part for part in unquote(url.path).split("/") if part]
    parameters = parse_qsl(url.query, keep_blank_values=True)
    if call.method not in ("GET", "POST"):
        raise LookupFailed(f"an API call is a GET or a POST, not {call.method!r}")
    if url.scheme or url.netloc or not all(map(is_segment, parts)):
        raise LookupFailed("the path of an API call may hold no host, no dot segment and no escaped %")
    below = call.segments[2:] if call.segments[:1] == ["namespaces"] else call.segments
    if below[2:3] == ["proxy"]:
        raise LookupFailed("an API call may not go through a proxy subresource; call the Service by its URL")
    if call.method == "POST":
        # Reviews answer all the same, and a lookup must not store anything.
        parameters = [*(pair for pair in parameters if pair[0] != "dryRun"), ("dryRun", "All")]
    path = "/" + "/".join(quote(part, safe=":") for part in parts)
    return f"{path}?{urlencode(parameters)}" if parameters else path
