"""Docker's credential helpers: programs that print a short-lived login, as the clouds' registries need."""

import logging
import math
import re
import subprocess
import threading
import time

import orjson

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.images.login import Login

KEPT_SECONDS = 180
"""A helper tells no end. Google's may hand out a token with under four minutes left."""

_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
_HAS_NONE = b"credentials not found"

log = logging.getLogger(__name__)


class CredentialHelper:
    """For one registry. Safe to share between threads, which share one run.

    Unless it `is_required`, a helper that fails gives no login, so that public images can still be read.
    """

    def __init__(self, name: str, server: str, is_required: bool) -> None:
        if not _NAME.fullmatch(name):
            raise ValueError("a helper is named without its folder")
        self._program, self._server, self._is_required = f"docker-credential-{name}", server, is_required
        self._lock = threading.Lock()
        self._result: Login | LookupFailed | None = None
        self._ran_at = -math.inf

    def login(self, deadline: Deadline, since: float = -math.inf) -> tuple[Login | None, float]:
        """With the time until which it serves. It is from a run that ended after `since`.

        Both are on the monotonic clock.
        """
        asked_at = time.monotonic()
        if not self._lock.acquire(timeout=deadline.remaining()):
            raise self._failure(f"gave nothing within the time limit of {deadline.seconds:g} s")
        try:
            # A failure serves only those who waited for it.
            lifetime = 0 if isinstance(self._result, LookupFailed) else KEPT_SECONDS
            if self._ran_at < max(since, asked_at - lifetime):
                try:
                    self._result = self._run(deadline)
                except LookupFailed as error:
                    self._result = error
                    if not self._is_required:
                        log.warning("Reading %s with no login: %s", self._server, error)
                        self._result = None
                self._ran_at = time.monotonic()
            if isinstance(self._result, LookupFailed):
                raise LookupFailed(str(self._result))
            return self._result, self._ran_at + KEPT_SECONDS
        finally:
            self._lock.release()

    def _run(self, deadline: Deadline) -> Login | None:
        try:
            done = subprocess.run(
                [self._program, "get"],
                input=self._server.encode(),
                capture_output=True,
                timeout=deadline.remaining(),
            )
        except subprocess.TimeoutExpired:
            # Whoever waits has the same deadline, and may blame the registry.
            log.warning("%s gave nothing for %s in time, and was stopped", self._program, self._server)
            raise self._failure(f"gave nothing within the time limit of {deadline.seconds:g} s") from None
        except FileNotFoundError:
            raise self._failure("is not on Gatehouse's PATH") from None
        except OSError as error:
            raise self._failure(f"cannot be started: {error.strerror}") from None
        if done.returncode:
            # Not in the error, which reaches whoever made the request.
            said = (done.stderr + done.stdout).decode(errors="replace").strip()[-2000:]
            if done.stdout.startswith(_HAS_NONE):
                log.info("%s has no login for %s: %s", self._program, self._server, said)
                return None
            log.warning("%s said: %s", self._program, said)
            raise self._failure(f"ended with the status {done.returncode}; see Gatehouse's log")
        try:
            reply = orjson.loads(done.stdout)
            username, secret = reply.get("Username") or "", reply["Secret"]
        except (ValueError, KeyError, AttributeError):
            raise self._failure("printed no login") from None
        return Login(str(username), str(secret)) if secret else None

    def _failure(self, what: str) -> LookupFailed:
        return LookupFailed(f"the credential helper {self._program} {what}")
