"""The questions that a step can ask. Each is a hashable value, so its answer can be recorded."""

import posixpath
from dataclasses import astuple, dataclass, field, fields
from typing import ClassVar, Protocol
from urllib.parse import unquote, urlsplit

import orjson

from admission.base.limits import Deadline
from admission.cluster.connection import Connection
from admission.cluster.hosts import service_namespace
from admission.values import Json, JsonObject, without

NO_HOSTS = "no host may be called; allow it with --allow-host"


@dataclass(frozen=True, slots=True)
class Query:
    @property
    def key(self) -> str:
        """The query's name in a decision's record. Fields that do not change the answer are left out."""
        values = (value for value, one in zip(astuple(self), fields(self), strict=True) if one.compare)
        return orjson.dumps([type(self).__name__, *values]).decode()

    @property
    def reads_secret(self) -> bool:
        return False

    def recorded(self, answer: Json) -> Json:
        """What a record keeps of the answer. Each value stays at its path."""
        return answer

    def stays_in(self, namespace: str) -> bool:
        """Whether a policy of this namespace may ask. A new kind of query is refused until it says so."""
        return False


class AnswerSource(Protocol):
    """A cluster, files or a record. It raises LookupFailed when it has none; "not found" is an answer."""

    def answer(self, query: Query, deadline: Deadline) -> Json: ...


class Service(AnswerSource, Protocol):
    """Answers the ServiceQueries that name it. It is safe to share between threads."""

    def close(self) -> None: ...


@dataclass(frozen=True, slots=True)
class ServiceQuery(Query):
    """A question that a part above this one both defines and answers, such as one for a registry."""

    service: ClassVar[str]
    """A function from the process's `live.Surroundings` to a Service. It is imported on first use."""
    is_weighed: ClassVar[bool] = False
    """Whether the size of the answer counts against the review's memory."""

    def is_served(self, connection: Connection) -> bool:
        return True

    def unserved(self) -> Json:
        """The answer where the service may not be used. It usually raises LookupFailed."""
        raise NotImplementedError


@dataclass(frozen=True, slots=True)
class Get(Query):
    """One object, or None if there is none."""

    api_version: str
    resource: str
    namespace: str
    name: str
    dispensable: bool = field(default=False, compare=False, kw_only=True)
    """Whether the object can only spare the request, so that a replay which lacks it goes on without."""

    @property
    def reads_secret(self) -> bool:
        return self.resource.lower() == "secrets"

    def stays_in(self, namespace: str) -> bool:
        return self.namespace == namespace or self == Get("v1", "namespaces", "", namespace)


@dataclass(frozen=True, slots=True)
class ListObjects(Query):
    """A list of objects, in one namespace or, with none, in all. `selector` is in kubectl's syntax."""

    api_version: str
    resource: str
    namespace: str = ""
    selector: str = ""

    @property
    def reads_secret(self) -> bool:
        return self.resource.lower() == "secrets"

    def stays_in(self, namespace: str) -> bool:
        return self.namespace == namespace


@dataclass(frozen=True, slots=True)
class ApiCall(Query):
    """The apiserver's JSON reply at a path with its query string, or None for a 404. `body` is JSON."""

    path: str
    method: str = "GET"
    body: str = ""
    max_age: float = 0
    """For how many seconds a reply may be reused."""
    attempts: int = field(default=1, compare=False, kw_only=True)
    """How often such a call is tried."""

    @property
    def segments(self) -> list[str]:
        """The path as the apiserver will read it, after the group and version."""
        parts = posixpath.normpath("/" + unquote(urlsplit(self.path).path).lstrip("/")).split("/")[1:]
        return parts[2:] if parts[0] == "api" else parts[3:] if parts[0] == "apis" else []

    @property
    def reads_secret(self) -> bool:
        return not {"secrets", "token"}.isdisjoint(self.segments)

    def stays_in(self, namespace: str) -> bool:
        # The proxy subresources lead out of the API, with our credentials.
        segments = self.segments
        return segments[:2] == ["namespaces", namespace] and "proxy" not in segments[4:5]


@dataclass(frozen=True, slots=True)
class HttpCall(Query):
    """The JSON reply of a service outside the apiserver, as {"status": code, "body": value}."""

    url: str
    method: str = "GET"
    headers: tuple[tuple[str, str], ...] = ()
    body: str = ""
    ca_bundle: str = ""
    max_age: float = 0
    """For how many seconds a reply may be reused."""
    attempts: int = field(default=1, compare=False, kw_only=True)
    """How often such a call is tried."""

    def stays_in(self, namespace: str) -> bool:
        # A host that is no Service's is left to the administrator's list.
        return service_namespace(urlsplit(self.url).hostname or "") in (None, namespace)


@dataclass(frozen=True, slots=True)
class Discover(Query):
    """How the cluster serves a kind, as {"resource": plural, "namespaced": bool}, or None."""

    api_version: str
    kind: str

    def stays_in(self, namespace: str) -> bool:
        return True


@dataclass(frozen=True, slots=True)
class Roles(Query):
    """What is bound to a user, as {"roles": ["namespace:name", ...], "clusterRoles": [name, ...]}."""

    username: str
    groups: tuple[str, ...]

    def stays_in(self, namespace: str) -> bool:
        return True


@dataclass(frozen=True, slots=True)
class Access(Query):
    """The status of a SubjectAccessReview whose spec is this JSON."""

    spec: str

    @classmethod
    def of(cls, spec: JsonObject) -> "Access":
        return cls(orjson.dumps(spec, option=orjson.OPT_SORT_KEYS).decode())

    @property
    def key(self) -> str:
        """The user's `extra` is never stored, so a replay asks without it."""
        spec = orjson.dumps(without(orjson.loads(self.spec), "extra")).decode()
        return orjson.dumps([type(self).__name__, spec]).decode()

    def stays_in(self, namespace: str) -> bool:
        return bool(orjson.loads(self.spec).get("resourceAttributes", {}).get("namespace") == namespace)


@dataclass(frozen=True, slots=True)
class Write(Query):
    """Store the JSON `body`, as {"written": bool, "object": what is stored now, or None}.

    A body with a `resourceVersion` replaces that version and no other; one without is created.
    Losing the race (409, or 404 for an object that has gone) is an answer; other refusals are not.
    """

    api_version: str
    resource: str
    namespace: str
    name: str
    body: str
    subresource: str = ""

    def stays_in(self, namespace: str) -> bool:
        return self.namespace == namespace


@dataclass(frozen=True, slots=True)
class TakeToken(Query):
    """Whether a token bucket of this process had one left. `rate` is in tokens a second."""

    limit: str
    rate: int
    burst: int
    buckets_kept: int
    bucket: str


@dataclass(frozen=True, slots=True)
class Now(Query):
    """The time, in RFC 3339. It stands still within one decision."""

    def stays_in(self, namespace: str) -> bool:
        return True


@dataclass(frozen=True, slots=True)
class Seed(Query):
    """Random hexadecimal digits, from which all of a decision's random values follow."""

    def stays_in(self, namespace: str) -> bool:
        return True


@dataclass(frozen=True, slots=True)
class Read:
    """What a rule is known to read, so that caches and permissions can follow from a release.

    `*` stands for a part that is only known per request. A rule names a `kind` where it has no
    `resource`. `verb` is RBAC's, such as `get`, `list` or `create`; `cached` asks for a watched cache.
    """

    api_version: str
    resource: str = ""
    kind: str = ""
    namespace: str = "*"
    verb: str = "get"
    cached: bool = False

    @property
    def may_be_secret(self) -> bool:
        named = (self.resource or self.kind).lower()
        return self.api_version in ("v1", "*") and named in (
            "secrets",
            "secret",
            "*",
            "serviceaccounts/token",
        )


NAMESPACES = Read("v1", "namespaces", cached=True)
BINDINGS = frozenset(
    Read("rbac.authorization.k8s.io/v1", resource, verb="list", cached=True)
    for resource in ("rolebindings", "clusterrolebindings")
)
