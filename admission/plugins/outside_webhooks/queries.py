"""The calls that webhook steps make. A query names a Secret and never holds one."""

import hashlib
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import orjson

from admission.base.errors import LookupFailed
from admission.cluster.queries import NO_HOSTS, ServiceQuery
from admission.values import Json, JsonObject

MAX_WAITING = 128
"""Requests that may wait for webhooks at once in one process. The server has a spare thread for each."""
MAX_WAITING_FOR_ONE = 64
"""Below the whole, so that a webhook that hangs leaves room for the others."""

OWN_UID = "6a7e0005-e000-8"
"""Starts the uid of each review that we send. No apiserver makes such a UUID, which is of version 8."""


@dataclass(frozen=True, slots=True)
class Endpoint:
    url: str
    ca_bundle: str = ""
    secret: str = ""
    """NAMESPACE/NAME of the Secret with the client's credentials."""
    address: str = ""
    """HOST:PORT to connect to, if not the URL's. The certificate must still be for the URL's host."""

    @property
    def place(self) -> str:
        """The URL's HOST:PORT."""
        url = urlsplit(self.url)
        return url.netloc if url.port else f"{url.netloc}:{443 if url.scheme == 'https' else 80}"


@dataclass(frozen=True, slots=True)
class Callout(ServiceQuery):
    service = "admission.plugins.outside_webhooks.caller:open_service"

    endpoint: Endpoint
    digest: str
    """Stands for what is sent, which the record must not hold a second time."""
    waiter: int = field(compare=False)
    """The same for all the calls of one request."""

    @property
    def key(self) -> str:
        return orjson.dumps([type(self).__name__, self.endpoint.url, self.digest]).decode()

    def unserved(self) -> Json:
        raise LookupFailed(NO_HOSTS)


@dataclass(frozen=True, slots=True)
class HookCall(Callout):
    """A webhook's checked `response`, with its patch decoded. None if the call was withheld."""

    name: str
    mutating: bool
    version: str
    seconds: int
    about_secret: bool
    request: JsonObject = field(compare=False, repr=False)
    withheld: bool = field(compare=False)
    """The call could have a side effect that nobody asked for, so only a record may answer it."""

    @property
    def key(self) -> str:
        return orjson.dumps(["HookCall", self.name, self.mutating, self.endpoint.url, self.digest]).decode()

    @property
    def reads_secret(self) -> bool:
        return self.about_secret


@dataclass(frozen=True, slots=True)
class ImageReview(Callout):
    """The `status` that an image policy backend gives. Times are in seconds."""

    allow_ttl: int
    deny_ttl: int
    backoff: float
    spec: JsonObject = field(compare=False, repr=False)


def digest_of(value: Json) -> str:
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()
