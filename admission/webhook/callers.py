"""Who may send reviews: the apiserver, which is known by the token in a hook's path, and this machine."""

import logging
import socket
import threading
import time
from functools import lru_cache
from urllib.parse import urlsplit

from admission.base.data_folder import DataDir
from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.api import Api
from admission.cluster.hosts import is_loopback
from admission.registration.addresses import registered_tokens
from admission.registration.options import Options
from admission.webhook import metrics
from admission.webhook.pod_addresses import PodAddresses
from admission.webhook.token_files import Tokens, note_failed_calls, read_tokens

POLL_SECONDS = 5.0
GRACE_SECONDS = 15.0
"""A token counts for this long after it was last seen, as each apiserver notices a change by itself."""
SPACING_SECONDS = 0.5
"""Between two looks at the registration, however many strangers call."""
READ_SECONDS = 2.0
COMPLAINT_SECONDS = 60.0

log = logging.getLogger(__name__)

_is_loopback = lru_cache(maxsize=256)(is_loopback)


class Callers:
    """The registration itself says which tokens count, so a new replica needs no database.

    A webhook that cannot read it goes by the relay's copy of the tokens.
    """

    def __init__(self, data: DataDir, port: int, options: Options, api: Api | None) -> None:
        self._data, self._port, self._options, self._url = data, port, options, options.base_url
        self._api = api if options.has_address else None
        # At a URL, an ingress controller's pod may pass the apiserver's calls on.
        self._pods = PodAddresses(api, options) if api and options.by_service else None
        self._last_seen: dict[str, float] = {}
        self._relayed = Tokens()
        self._trusts_loopback = False
        self._looked_at = -SPACING_SECONDS
        self._lock = threading.Lock()
        self._complained_at: dict[str, float] = {}

    def start(self) -> None:
        note_failed_calls(self._data)  # there was no worker in this one's place a moment ago
        self._trusts_loopback = _is_direct(self._url or read_tokens(self._data).url, self._port)
        threading.Thread(target=self._watch, name="callers", daemon=True).start()

    def admits(self, token: str, peer: str) -> bool:
        if not self._knows(token, peer):
            self.look()  # the registration may have changed a moment ago
            if not self._knows(token, peer):
                return self._refuse("A call from %s was refused: its path is no registered hook's", peer)
        if self._pods and (pod := self._pods.tenant_at(peer)):
            message = (
                "A call from the pod %s was refused although it had the token; "
                "if that pod carries the apiserver's calls, give its namespace to --exclude-namespace"
            )
            return self._refuse(message, pod)
        return True

    def look(self) -> None:
        """Returns once the tokens are known as they were at some time after this call."""
        asked_at = time.monotonic()
        with self._lock:
            if self._looked_at > asked_at:
                return
            time.sleep(max(0.0, self._looked_at + SPACING_SECONDS - time.monotonic()))
            self._looked_at = now = time.monotonic()
            copy, registered = read_tokens(self._data), self._read_registration()
            self._trusts_loopback = _is_direct(self._url or copy.url, self._port)
            if registered is None and not copy.tokens:
                return  # with no word from anywhere, what was registered still is
            self._relayed = Tokens() if registered else copy
            recent = {token: at for token, at in self._last_seen.items() if now - at < GRACE_SECONDS}
            self._last_seen = recent | dict.fromkeys(registered or copy.tokens, now)
        if "" in (registered or copy.tokens):
            self._complain("A hook with no token leads here, so until it is replaced anyone can send reviews")

    def _knows(self, token: str, peer: str) -> bool:
        return (
            token in self._last_seen
            or (self._trusts_loopback and _is_loopback(peer))
            or self._relayed.foresees(token)
        )

    def _read_registration(self) -> set[str] | None:
        try:
            return registered_tokens(self._api, self._options, Deadline(READ_SECONDS)) if self._api else set()
        except LookupFailed as error:
            self._complain("The registration cannot be read, so the relay's tokens count: %s", error)
            return None

    def _refuse(self, message: str, caller: str) -> bool:
        metrics.STRANGERS.inc()
        self._complain(message, caller)
        return False

    def _complain(self, message: str, *arguments: object) -> None:
        now = time.monotonic()
        if now - self._complained_at.get(message, -COMPLAINT_SECONDS) >= COMPLAINT_SECONDS:
            self._complained_at[message] = now
            log.warning(message, *arguments)

    def _watch(self) -> None:
        while True:
            try:
                self.look()
            except Exception:
                log.exception("The hooks' tokens could not be read")
            time.sleep(POLL_SECONDS)


@lru_cache(maxsize=8)
def _is_direct(url: str, port: int) -> bool:
    """False if a proxy or a sidecar may stand in the way, which makes every caller look like loopback."""
    parts = urlsplit(url)
    if not parts.hostname or is_loopback(parts.hostname):
        return True
    if (parts.port or 443) != port or parts.hostname.endswith(".svc"):
        return False
    try:
        family, kind, _, _, own = socket.getaddrinfo(parts.hostname, 0, type=socket.SOCK_STREAM)[0]
        with socket.socket(family, kind) as probe:
            probe.bind(own)  # which works only for an address of this machine
    except (OSError, UnicodeError):
        return False
    return True
