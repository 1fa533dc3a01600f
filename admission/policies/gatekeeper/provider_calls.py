"""Calls providers, behind the door, with their client certificates and a cache of their answers."""

import time
from dataclasses import replace

import orjson

from admission.base.errors import LookupFailed
from admission.base.expiring_cache import ExpiringCache
from admission.base.limits import Deadline
from admission.cluster.credentials import Credentials
from admission.cluster.live import Surroundings
from admission.cluster.outbound import Dropped, Tls
from admission.cluster.queries import HttpCall
from admission.policies.gatekeeper.names import EXTERNAL_DATA
from admission.policies.gatekeeper.providers import CLIENT_CERTIFICATE, Provider, ProviderCall
from admission.values import JsonObject, dig, dig_list

MAX_KEPT = 2048
MAX_KEPT_BYTES = 32 * 1024
"""Of one key with its value."""

_REQUEST = {"apiVersion": f"{EXTERNAL_DATA}/v1beta1", "kind": "ProviderRequest"}


class Caller:
    """Safe to share between threads."""

    def __init__(self, surroundings: Surroundings) -> None:
        self._outbound = surroundings.outbound
        self._credentials = Credentials(surroundings, surroundings.connection)
        self._items = ExpiringCache[JsonObject](MAX_KEPT)

    def close(self) -> None:
        """Its connections are those of the surroundings, which close them."""

    def answer(self, call: ProviderCall, deadline: Deadline) -> JsonObject:
        """Only the keys that are not known are sent. An error is never kept, so a retry can succeed."""
        provider = call.provider
        if not (call.reuses and provider.cache_seconds):
            return self._fetch(call, deadline)
        known = {key: self._items.get((provider, key)) for key in call.keys}
        missing = tuple(key for key, item in known.items() if item is None)
        until = time.monotonic() + provider.cache_seconds
        response = self._fetch(replace(call, keys=missing), deadline) if missing else {}
        fresh = [item for item in dig_list(response, "items") if type(item) is dict]
        for item in () if response.get("systemError") else fresh:
            is_value = item.get("key") in missing and not item.get("error")
            if is_value and len(orjson.dumps(item)) <= MAX_KEPT_BYTES:
                self._items.keep((provider, item["key"]), item, until)
        # In the order of the keys, so that a message does not depend on what was kept.
        places = {key: place for place, key in enumerate(known)}
        items = [*filter(None, known.values()), *fresh]
        items.sort(key=lambda item: places.get(str(item.get("key")), len(places)))
        return response | {"items": items}

    def _fetch(self, call: ProviderCall, deadline: Deadline) -> JsonObject:
        provider = call.provider
        body = orjson.dumps(_REQUEST | {"request": {"keys": call.keys}}).decode()
        tls = self._tls(provider, deadline)
        try:
            reply = self._outbound.answer(HttpCall(provider.url, "POST", body=body), deadline, tls)
        except Dropped as error:
            if provider.secret:
                raise
            # In TLS 1.3 a server refuses a client only after the handshake.
            fix = f"if it wants a client certificate, give the Provider the annotation {CLIENT_CERTIFICATE}"
            raise LookupFailed(f"{error}; {fix}") from None
        if not 200 <= reply["status"] < 300:
            raise LookupFailed(f"the provider {provider.name} answered with the status {reply['status']}")
        if type(response := dig(reply, "body", "response")) is not dict:
            raise LookupFailed(f"the reply of the provider {provider.name} is no ProviderResponse")
        return response

    def _tls(self, provider: Provider, deadline: Deadline) -> Tls:
        pair = self._credentials.read(provider.secret, ("tls.crt",), deadline) if provider.secret else {}
        return Tls(provider.ca_bundle, pair.get("tls.crt", ""), pair.get("tls.key", ""))
