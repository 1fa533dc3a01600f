"""Makes the calls, behind the door, so that no rule or record ever holds a credential."""

import base64
import math
import random
import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import urlsplit

import orjson

from admission.base.errors import LookupFailed
from admission.base.expiring_cache import ExpiringCache
from admission.base.limits import MIB, Deadline
from admission.cluster.connection import Connection
from admission.cluster.credentials import Credentials
from admission.cluster.live import Surroundings
from admission.cluster.outbound import Dropped, Outbound, Request, Response, Tls
from admission.cluster.queries import AnswerSource
from admission.cluster.retry_after import MAX_RETRIES, retry_after
from admission.engine.reinvocation import REINVOKED
from admission.plugins.outside_webhooks.queries import (
    MAX_WAITING,
    MAX_WAITING_FOR_ONE,
    OWN_UID,
    Callout,
    Endpoint,
    HookCall,
    ImageReview,
)
from admission.plugins.outside_webhooks.replies import GROUP, hook_response, image_status
from admission.values import Json, JsonObject, without

MAX_BYTES = 8 * MIB
"""Room for a patch that replaces the largest object, in base64."""
MAX_IMAGE_REPLY_BYTES = 64 * 1024
"""Far lower, as these are kept."""
TIME_SHARE = 0.9
"""Of what the request has left. A webhook that hangs must not cost the later steps their verdicts."""
MAX_KEPT = 1024
ATTEMPTS = 5

_PASSING_FAULTS = (429, 500, 504)
_LOGINS = ("tls.crt", "token", "password")


def open_service(surroundings: Surroundings) -> "Caller":
    return Caller(surroundings, surroundings.outbound, surroundings.connection)


class Caller:
    """Safe to share between threads."""

    def __init__(self, cluster: AnswerSource, outbound: Outbound, connection: Connection) -> None:
        self._outbound = outbound
        self._credentials = Credentials(cluster, connection)
        self._verdicts = ExpiringCache[JsonObject](MAX_KEPT)
        self._by_request: Counter[int] = Counter()
        self._by_url: Counter[str] = Counter()
        self._lock = threading.Lock()

    def close(self) -> None:
        """Its connections are those of the surroundings, which close them."""

    def answer(self, call: Callout, deadline: Deadline) -> Json:
        seconds = round(deadline.remaining() * TIME_SHARE, 2)
        if isinstance(call, ImageReview):
            return self._review_images(call, Deadline(seconds))
        assert isinstance(call, HookCall)
        return None if call.withheld else self._call_hook(call, Deadline(min(seconds, call.seconds)))

    def _call_hook(self, call: HookCall, deadline: Deadline) -> JsonObject:
        uid = OWN_UID + str(uuid.uuid4())[len(OWN_UID) :]
        head = {"apiVersion": f"{GROUP}/{call.version}", "kind": "AdmissionReview"}
        with self._waiting(call):
            sent = without(call.request, REINVOKED) | {"uid": uid}
            request = self._request(call.endpoint, head | {"request": sent}, deadline)
            request = replace(request, url=f"{request.url}?timeout={math.ceil(deadline.seconds)}s")
            return hook_response(_body(self._send(request, deadline)), call, uid)

    def _review_images(self, call: ImageReview, deadline: Deadline) -> JsonObject:
        key = replace(call, spec={})  # the digest stands for it, and annotations can be large
        status = self._verdicts.get(key)
        if status:
            return status
        review = {"apiVersion": "imagepolicy.k8s.io/v1alpha1", "kind": "ImageReview", "spec": call.spec}
        with self._waiting(call):
            request = replace(self._request(call.endpoint, review, deadline), max_bytes=MAX_IMAGE_REPLY_BYTES)
            status = image_status(_body(self._with_retries(request, call.backoff, deadline)))
        seconds = call.allow_ttl if status["allowed"] else call.deny_ttl
        self._verdicts.keep(key, status, until=time.monotonic() + seconds)
        return status

    def _with_retries(self, request: Request, backoff: float, deadline: Deadline) -> Response:
        for attempt in range(ATTEMPTS - 1):
            pause = backoff * 1.5**attempt * random.uniform(1, 1.2)
            try:
                response = self._send(request, deadline)
                if response.status not in _PASSING_FAULTS or retry_after(response.headers) is not None:
                    return response
                if pause >= deadline.remaining():
                    return response
            except Dropped:
                if pause >= deadline.remaining():
                    raise
            time.sleep(pause)
        return self._send(request, deadline)

    def _send(self, request: Request, deadline: Deadline) -> Response:
        """As the apiserver does, it comes back when a busy or failing server says when to."""
        for _ in range(MAX_RETRIES):
            response = self._outbound.request(request, deadline)
            pause = (
                retry_after(response.headers) if response.status == 429 or response.status >= 500 else None
            )
            if pause is None or pause >= deadline.remaining():
                return response
            time.sleep(pause)
        return self._outbound.request(request, deadline)

    @contextmanager
    def _waiting(self, call: Callout) -> Iterator[None]:
        """Past a limit the call fails at once: to queue would be to hold one more of the server's threads."""
        url = call.endpoint.url
        with self._lock:
            if self._by_url[url] >= MAX_WAITING_FOR_ONE:
                raise LookupFailed(f"the limit of {MAX_WAITING_FOR_ONE} calls that wait for it is reached")
            if call.waiter not in self._by_request and len(self._by_request) >= MAX_WAITING:
                raise LookupFailed(f"the limit of {MAX_WAITING} requests that wait for webhooks is reached")
            self._by_url[url] += 1
            self._by_request[call.waiter] += 1
        try:
            yield
        finally:
            with self._lock:
                self._by_url -= Counter([url])
                self._by_request -= Counter([call.waiter])

    def _request(self, endpoint: Endpoint, body: JsonObject, deadline: Deadline) -> Request:
        login = self._credentials.read(endpoint.secret, _LOGINS, deadline) if endpoint.secret else {}
        headers = [("Content-Type", "application/json"), ("Accept", "application/json")]
        if "token" in login:
            headers.append(("Authorization", f"Bearer {login['token'].strip()}"))
        elif "password" in login:
            pair = f"{login.get('username', '').strip()}:{login['password'].strip()}"
            headers.append(("Authorization", f"Basic {base64.b64encode(pair.encode()).decode()}"))
        url = urlsplit(endpoint.url)
        known_as = endpoint.place if endpoint.address else ""
        tls = Tls(endpoint.ca_bundle, login.get("tls.crt", ""), login.get("tls.key", ""), known_as)
        target = url._replace(netloc=endpoint.address or url.netloc).geturl()
        return Request(target, "POST", tuple(headers), orjson.dumps(body), tls, MAX_BYTES)


def _body(response: Response) -> bytes:
    if not 200 <= response.status <= 206:
        raise LookupFailed(f"it answered with the HTTP status {response.status}")
    return response.body
