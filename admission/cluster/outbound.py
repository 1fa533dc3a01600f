"""The one way out to hosts other than the apiserver.

It stands on httpx's transport, httpcore, which knows no cookies, proxies, netrc or compression: a call
carries what its caller gave and nothing else. No error quotes a reply, a path or a header.
"""

import base64
import ssl
import tempfile
import threading
from dataclasses import dataclass, field, replace
from functools import lru_cache

import httpcore
import httpx
import orjson

from admission.base.errors import LookupFailed
from admission.base.limits import MAX_DEPTH, MAX_REPLY_BYTES, Deadline, too_deep
from admission.cluster.hosts import AllowedHosts, refusal_unless_public, service_namespace, split_host
from admission.cluster.queries import HttpCall
from admission.cluster.sockets import DEADLINE, GuardedBackend
from admission.values import JsonObject

MAX_REDIRECTS = 5

_PORTS = {"http": 80, "https": 443}
_REDIRECTS = (301, 302, 303, 307, 308)
_FRAMING_HEADERS = ("host", "content-length", "transfer-encoding", "connection", "accept-encoding")
_PUBLIC_HEADERS = ("accept", "content-type")


@dataclass(frozen=True, slots=True)
class Tls:
    """PEM texts. Without a CA bundle the system's roots are trusted."""

    ca_bundle: str = ""
    certificate: str = ""
    key: str = field(default="", repr=False)
    known_as: str = ""
    """The HOST:PORT for the certificate check and the Host header, where the URL only leads there."""


class Dropped(LookupFailed):
    """The peer closed the connection before its reply was whole."""


@dataclass(frozen=True, slots=True)
class Request:
    url: str
    method: str = "GET"
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    body: bytes = field(default=b"", repr=False)
    tls: Tls = field(default_factory=Tls)
    max_bytes: int = MAX_REPLY_BYTES
    is_blob: bool = False
    """The caller checks the reply against a digest, so a redirect may go to any public address over HTTPS."""
    body_is_login: bool = False
    """Like a header that holds one, it does not follow a redirect to another host."""


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: httpx.Headers
    body: bytes
    is_from_elsewhere: bool = False
    """Whether a redirect led to another host, which was given none of the request's credentials."""


class Outbound:
    """Safe to share between threads. Connections are kept for later calls."""

    def __init__(self, allowed: AllowedHosts) -> None:
        self._allowed = allowed
        self._backend = GuardedBackend(allowed.refusal)
        self._public_backend = GuardedBackend(refusal_unless_public)
        self._pools = lru_cache(maxsize=64)(self._new_pool)
        self._lock = threading.Lock()

    def close(self) -> None:
        self._pools.cache_clear()
        self._backend.close()
        self._public_backend.close()

    def answer(self, call: HttpCall, deadline: Deadline, tls: Tls | None = None) -> JsonObject:
        headers = call.headers
        if call.body and not any(name.lower() == "content-type" for name, _ in headers):
            headers += (("Content-Type", "application/json"),)
        request = Request(call.url, call.method, headers, call.body.encode(), tls or Tls(call.ca_bundle))
        response = self.request(request, deadline)
        try:
            body = orjson.loads(response.body or b"null")
        except orjson.JSONDecodeError:
            if response.status < 300:
                raise LookupFailed(f"the reply of {_parse(call.url).host} is not JSON") from None
            body = None
        if too_deep(body):
            raise LookupFailed(f"the reply went past the limit of {MAX_DEPTH} levels")
        return {"status": response.status, "body": body}

    def request(self, request: Request, deadline: Deadline) -> Response:
        """The reply, of any status, at the end of the redirects. Raises LookupFailed."""
        token = DEADLINE.set(deadline)
        backend, has_left = self._backend, False
        try:
            for _ in range(MAX_REDIRECTS + 1):
                response = self._exchange(request, backend, deadline)
                if response.status not in _REDIRECTS or "location" not in response.headers:
                    return replace(response, is_from_elsewhere=True) if has_left else response
                old, request = _parse(request.url), _redirected(request, response)
                new = _parse(request.url)
                has_left = has_left or not _is_same_origin(old, new)
                if request.is_blob and new.scheme == "https" and not self._allows(new):
                    # For good: a host that nobody listed must not send the call back into the cluster.
                    backend = self._public_backend
                if backend is self._public_backend:
                    request = replace(request, url=str(new.copy_with(userinfo=b"")))
        finally:
            DEADLINE.reset(token)
        raise LookupFailed(f"the call went past the limit of {MAX_REDIRECTS} redirects")

    def _allows(self, url: httpx.URL) -> bool:
        return self._allowed.allows(url.raw_host.decode(), url.port or _PORTS[url.scheme])

    def _exchange(self, request: Request, backend: GuardedBackend, deadline: Deadline) -> Response:
        url = _parse(request.url)
        place, port = url.netloc.decode(), url.port or _PORTS[url.scheme]
        if backend is self._backend and not self._allows(url):
            raise LookupFailed(f"the host {place} may not be called; allow it with --allow-host {place}")
        try:
            with self._pool(request.tls, backend).stream(
                request.method.encode(),
                httpcore.URL(scheme=url.raw_scheme, host=url.raw_host, port=port, target=url.raw_path),
                headers=_headers(request, url),
                content=request.body if request.body or request.method != "GET" else None,
                extensions={
                    "timeout": {"pool": deadline.remaining()},
                    "sni_hostname": split_host(request.tls.known_as)[0],
                },
            ) as reply:
                body = bytearray()
                for chunk in reply.iter_stream():
                    body += chunk
                    if len(body) > request.max_bytes:
                        limit = f"{request.max_bytes:,} bytes"
                        raise LookupFailed(f"the reply of {place} went past the limit of {limit}")
                return Response(reply.status, httpx.Headers(reply.headers), bytes(body))
        except httpcore.TimeoutException:
            cause = f"no whole reply within the time limit of {deadline.seconds:g} s"
        except httpcore.ConnectError as error:
            cause = str(error) or "the connection broke"
        except httpcore.NetworkError as error:
            raise Dropped(f"the call to {place} failed: {str(error) or 'the connection broke'}") from None
        except httpcore.LocalProtocolError:
            cause = "the method or a header holds a character that HTTP does not allow"
        except httpcore.RemoteProtocolError:
            raise Dropped(f"the call to {place} failed: the reply is cut short or is not HTTP") from None
        raise LookupFailed(f"the call to {place} failed: {cause}")

    def _pool(self, tls: Tls, backend: GuardedBackend) -> httpcore.ConnectionPool:
        # Without the lock, calls that start together would each load the system's roots.
        with self._lock:
            return self._pools(tls, backend)

    def _new_pool(self, tls: Tls, backend: GuardedBackend) -> httpcore.ConnectionPool:
        return httpcore.ConnectionPool(
            _context(tls),
            max_connections=256,
            max_keepalive_connections=32,
            keepalive_expiry=30,
            network_backend=backend,
        )


def _parse(text: str, base: str = "") -> httpx.URL:
    try:
        url = httpx.URL(base).join(text) if base else httpx.URL(text)
        if url.scheme in _PORTS and url.host and 0 <= (url.port or 0) <= 65535:
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise LookupFailed(f"the {'redirect' if base else 'address to call'} is no http or https URL")


def _headers(request: Request, url: httpx.URL) -> list[tuple[bytes, bytes]]:
    given = [
        (name.lower().encode(), value.strip().encode())
        for name, value in request.headers
        if name.lower() not in _FRAMING_HEADERS
    ]
    defaults = {b"host": request.tls.known_as.encode() or url.netloc, b"user-agent": b"gatehouse"}
    if url.userinfo:
        defaults[b"authorization"] = b"Basic " + base64.b64encode(f"{url.username}:{url.password}".encode())
    return [*(item for item in defaults.items() if item[0] not in dict(given)), *given]


def _redirected(request: Request, response: Response) -> Request:
    old, new = _parse(request.url), _parse(response.headers["location"], request.url)
    if (old.scheme, new.scheme) == ("https", "http"):
        raise LookupFailed(f"{old.host} redirects from https to http")
    # The door sees only the first URL, and a tenant's Service could send the call on to another's.
    if service_namespace(new.host) not in (None, service_namespace(old.host)):
        raise LookupFailed(f"{old.host} redirects to a Service in another namespace")
    request = replace(request, url=str(new))
    if response.status < 307 and request.method != "HEAD":
        request = replace(request, method="GET", body=b"")
    if _is_same_origin(old, new):
        return request
    headers = tuple(header for header in request.headers if header[0].lower() in _PUBLIC_HEADERS)
    body = b"" if request.body_is_login else request.body
    return replace(request, headers=headers, body=body, tls=Tls(request.tls.ca_bundle))


def _is_same_origin(one: httpx.URL, other: httpx.URL) -> bool:
    return (one.scheme, one.netloc) == (other.scheme, other.netloc)


def _context(tls: Tls) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cadata=tls.ca_bundle or None)
    except (ssl.SSLError, ValueError, TypeError):
        raise LookupFailed("the CA bundle holds no PEM certificate") from None
    if tls.certificate:
        with tempfile.NamedTemporaryFile("w") as file:  # ssl reads a key only from a file
            file.write(f"{tls.certificate}\n{tls.key}")
            file.flush()
            try:
                context.load_cert_chain(file.name, password="")
            except ssl.SSLError:
                raise LookupFailed("the client certificate and key are no matching PEM pair") from None
    return context
