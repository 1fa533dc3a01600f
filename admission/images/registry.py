"""A client for one repository of an OCI registry. What is asked for by digest is checked against it."""

import hashlib
import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from urllib.parse import urlencode, urljoin

import orjson

from admission.base.errors import LookupFailed
from admission.base.limits import MAX_DEPTH, MAX_REPLY_BYTES, MIB, Deadline, too_deep
from admission.cluster.hosts import is_loopback, split_host
from admission.cluster.outbound import Outbound, Request, Response, Tls
from admission.images.credential_helper import CredentialHelper
from admission.images.login import IDENTITY_TOKEN, Login
from admission.images.reference import DIGEST, DOCKER_HUB
from admission.values import Json, JsonObject, dig, dig_list

MAX_MANIFEST_BYTES = 4 * MIB
MAX_REFERRER_PAGES = 10
TOKEN_SECONDS = 60
"""How long a token lasts if its service does not say, as Docker's token specification has it."""
MAX_TOKEN_SECONDS = 3600

_MANIFESTS = (
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.docker.distribution.manifest.v2+json"
)
_FORM = (("Content-Type", "application/x-www-form-urlencoded"),)
_PARAMETER = re.compile(r'(\w+)=(?:"([^"]*)"|([^\s,]*))')
_NEXT_PAGE = re.compile(r'<([^>]*)>\s*;\s*rel="?next')
_NO_REFERRERS_API = (400, 404, 405, 406)
# What some registries answer to a token that has ended, with no challenge. public.ecr.aws gives 400.
_MAYBE_STALE = (400, 403)


class _Refused(LookupFailed):
    """The registry or its token service does not take the login."""


@dataclass(frozen=True, slots=True)
class _Authorization:
    header: str = field(default="", repr=False)
    until: float = math.inf
    """On the monotonic clock."""


class Manifest(NamedTuple):
    digest: str
    content: JsonObject


class Repository:
    """Safe to share between threads. Only a 404 means "not there"; all else raises LookupFailed."""

    def __init__(
        self,
        outbound: Outbound,
        tls: Tls,
        registry: str,
        path: str,
        login: Login | CredentialHelper | None,
        insecure: bool,
    ) -> None:
        self._outbound, self._tls, self._login = outbound, tls, login
        self._host = "registry-1.docker.io" if registry in DOCKER_HUB else registry
        self._path = path
        self._may_be_plain = insecure or is_loopback(split_host(registry)[0])
        self._origin = ""
        self._authorization = _Authorization()

    def digest_of(self, tag: str, deadline: Deadline) -> str | None:
        # Docker Hub counts a GET as a pull, and a HEAD as nothing.
        response = self._found(self._call(f"manifests/{tag}", deadline, "HEAD"))
        if response is None:
            return None
        if DIGEST.fullmatch(digest := response.headers.get("docker-content-digest", "")):
            return str(digest)
        manifest = self.manifest(tag, deadline)
        return manifest.digest if manifest else None

    def manifest(self, name: str, deadline: Deadline) -> Manifest | None:
        """By tag or digest."""
        response = self._found(self._call(f"manifests/{name}", deadline))
        if response is None:
            return None
        digest = self._checked(name, response.body) if ":" in name else _digest(response.body, "sha256")
        return Manifest(digest, self.parse(response.body))

    def child(self, descriptor: Json, deadline: Deadline) -> Manifest | None:
        return self.manifest(self._digest_in(descriptor), deadline)

    def blob(self, descriptor: Json, deadline: Deadline) -> bytes:
        digest = self._digest_in(descriptor)
        response = self._found(self._call(f"blobs/{digest}", deadline, is_blob=True))
        if response is None:
            raise self._failure(f"has lost the blob {digest}")
        self._checked(digest, response.body)
        return response.body

    def referrers(self, digest: str, deadline: Deadline) -> Iterator[Json]:
        """The descriptors of the manifests whose subject this is."""
        target = f"referrers/{digest}"
        response = self._call(target, deadline)
        if response.status in _NO_REFERRERS_API:
            index = self.manifest(digest.replace(":", "-"), deadline)
            yield from dig_list(index.content, "manifests") if index else ()
            return
        for _ in range(MAX_REFERRER_PAGES):
            self._found(response)
            yield from dig_list(self.parse(response.body), "manifests")
            if not (link := _NEXT_PAGE.search(response.headers.get("link", ""))):
                return
            # Only the query is taken, so that the token stays with this repository.
            response = self._call(f"{target}?{link[1].partition('?')[2]}", deadline)
        raise self._failure(f"lists referrers past the limit of {MAX_REFERRER_PAGES} pages")

    def parse(self, body: bytes) -> JsonObject:
        try:
            content = orjson.loads(body)
        except orjson.JSONDecodeError:
            content = None
        if type(content) is not dict or too_deep(content):
            raise self._failure(f"sent something other than a JSON object of up to {MAX_DEPTH} levels")
        return content

    def _call(self, target: str, deadline: Deadline, method: str = "GET", is_blob: bool = False) -> Response:
        self._origin = self._origin or self._find_origin(deadline)
        url = f"{self._origin}/v2/{self._path}/{target}"
        max_bytes = MAX_REPLY_BYTES if is_blob else MAX_MANIFEST_BYTES

        def send(authorization: str) -> Response:
            headers = (("Accept", _MANIFESTS), *_authorized(authorization))
            request = Request(url, method, headers, b"", self._tls, max_bytes, is_blob)
            return self._outbound.request(request, deadline)

        began, kept = time.monotonic(), self._authorization
        header = kept.header if began < kept.until else ""
        has_helper = isinstance(self._login, CredentialHelper)
        response = send(header)
        if header and response.status in _MAYBE_STALE and (has_helper or header.startswith("Bearer ")):
            self._authorization = _Authorization()
            response = send("")  # for a new challenge
        # A host that the registry redirects to has no say in where the login goes.
        if response.status != 401 or response.is_from_elsewhere:
            return response

        def log_in(login: Login | None, until: float) -> Response:
            fresh = self._authenticate(response, login, deadline)
            self._authorization = replace(fresh, until=min(fresh.until, until))
            return send(fresh.header) if fresh.header else response

        if not isinstance(helper := self._login, CredentialHelper):
            return log_in(helper, math.inf)
        # A helper runs only here, so only for a registry that is allowed and that asks for a login.
        first = helper.login(deadline)
        with suppress(_Refused):
            if (answer := log_in(*first)).status not in (401, *_MAYBE_STALE):
                return answer
        return log_in(*helper.login(deadline, since=began))

    def _find_origin(self, deadline: Deadline) -> str:
        secure, plain = f"https://{self._host}", f"http://{self._host}"
        if not self._may_be_plain:
            return secure
        failures = {}
        # A server that does not speak TLS may sit on the handshake, so loopback starts with the usual case.
        for origin in (plain, secure) if is_loopback(split_host(self._host)[0]) else (secure, plain):
            try:
                # 400 is how a TLS port answers plain HTTP.
                if self._outbound.request(Request(f"{origin}/v2/", tls=self._tls), deadline).status != 400:
                    return origin
            except LookupFailed as error:
                failures[origin] = error
        raise failures.get(secure) or self._failure("answered with the status 400")

    def _authenticate(self, refusal: Response, login: Login | None, deadline: Deadline) -> _Authorization:
        scheme, _, rest = refusal.headers.get("www-authenticate", "").partition(" ")
        basic = login.header if login else ""
        if scheme.lower() != "bearer":
            return _Authorization(basic)
        challenge = {name.lower(): quoted or bare for name, quoted, bare in _PARAMETER.findall(rest)}
        realm = urljoin(self._origin, challenge.get("realm", ""))
        if self._origin.startswith("https:") and not realm.startswith("https:"):
            raise self._failure("names a token service that does not use https")
        wanted = {"service": challenge.get("service", ""), "scope": f"repository:{self._path}:pull"}
        if login and login.username == IDENTITY_TOKEN:
            grant = {"grant_type": "refresh_token", "refresh_token": login.password, "client_id": "gatehouse"}
            form = urlencode(wanted | grant).encode()
            request = Request(realm, "POST", _FORM, form, self._tls, MIB, body_is_login=True)
        else:
            url = f"{realm}{'&' if '?' in realm else '?'}{urlencode(wanted)}"
            request = Request(url, headers=_authorized(basic), tls=self._tls, max_bytes=MIB)
        asked_at = time.monotonic()
        response = self._found(self._outbound.request(request, deadline))
        reply = self.parse(response.body) if response else {}
        if type(token := reply.get("token") or reply.get("access_token")) is not str:
            raise self._failure("has a token service that gave no token")
        seconds = told if type(told := reply.get("expires_in")) is int and told > 0 else TOKEN_SECONDS
        # It is given up a little early, so that it does not end on its way to the registry.
        return _Authorization(f"Bearer {token}", asked_at + 0.9 * min(seconds, MAX_TOKEN_SECONDS))

    def _found(self, response: Response) -> Response | None:
        if response.is_from_elsewhere and response.status not in (200, 404):
            raise self._failure(f"redirects to a host that answered with the status {response.status}")
        if response.status in (401, 403):
            fix = "check the credentials" if self._login else "if it is private, give a pull secret"
            raise _Refused(f"the registry {self._host} refuses access to {self._path}; {fix}")
        if response.status not in (200, 404):
            raise self._failure(f"answered with the status {response.status}")
        return response if response.status == 200 else None

    def _digest_in(self, descriptor: Json) -> str:
        if not DIGEST.fullmatch(digest := str(dig(descriptor, "digest"))):
            raise self._failure("sent a manifest with a malformed digest")
        return digest

    def _checked(self, digest: str, body: bytes) -> str:
        if _digest(body, digest.partition(":")[0]) != digest:
            raise self._failure(f"sent something else for {digest}")
        return digest

    def _failure(self, what: str) -> LookupFailed:
        return LookupFailed(f"the registry {self._host} {what}")


def _authorized(header: str) -> tuple[tuple[str, str], ...]:
    return (("Authorization", header),) if header else ()


def _digest(body: bytes, algorithm: str) -> str:
    return f"{algorithm}:{hashlib.new(algorithm, body).hexdigest()}"
