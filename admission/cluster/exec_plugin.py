"""A kubeconfig's exec plugin: a program that prints a token or a client certificate."""

import logging
import math
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import datetime

import orjson

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.values import Json, JsonObject, dig

RUN_SECONDS = 60
INTERACTIVE_RUN_SECONDS = 300
PAUSE_SECONDS = 1.0
"""Between a run and the next, when it failed or its credential was refused."""
MIN_USE_SECONDS = 10.0
"""With clocks that differ, a credential that looks expired may be good."""

_CLUSTER_FIELDS = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "certificate-authority-data",
    "proxy-url",
)

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Credential:
    token: str = field(default="", repr=False)
    certificate: str = field(default="", repr=False)
    key: str = field(default="", repr=False)


@dataclass(slots=True)
class _Run:
    result: Future[Credential] = field(default_factory=Future)
    ended: float = math.inf
    next_due: float = math.inf


class ExecPlugin:
    """As in kubectl, a credential serves until it expires or the apiserver refuses it."""

    def __init__(self, config: JsonObject, cluster: JsonObject, folder: str) -> None:
        self._command = [config["command"], *map(str, config.get("args") or ())]
        self._version = config["apiVersion"]
        self._variables = {str(one["name"]): str(one["value"]) for one in config.get("env") or ()}
        self._cluster = _cluster_info(cluster) if config.get("provideClusterInfo") else None
        self._folder = folder
        self.is_interactive = config.get("interactiveMode") != "Never" and _is_terminal()
        self._lock = threading.Lock()
        self._run: _Run | None = None
        os.register_at_fork(after_in_child=self._after_fork)

    def credential(self, deadline: Deadline) -> Credential:
        """Callers share one run. It outlasts their deadlines, so a slow plugin serves the next call."""
        with self._lock:
            if self._run is None or time.monotonic() >= self._run.next_due:
                self._run = _Run()
                threading.Thread(target=self._complete, args=(self._run,), daemon=True).start()
            result = self._run.result
        try:
            error = result.exception(deadline.remaining())
        except TimeoutError:
            error = LookupFailed(f"gave nothing within the time limit of {deadline.seconds:g} s")
        if error:
            raise LookupFailed(f"the kubeconfig's exec plugin {self._command[0]} {error}")
        return result.result()

    def refused(self) -> None:
        if run := self._run:
            run.next_due = min(run.next_due, run.ended + PAUSE_SECONDS)

    def _complete(self, run: _Run) -> None:
        try:
            credential, seconds = self._parsed(self._output())
        except LookupFailed as error:
            run.next_due = time.monotonic() + PAUSE_SECONDS
            run.result.set_exception(error)
        else:
            run.next_due = time.monotonic() + max(seconds, MIN_USE_SECONDS)
            run.ended = time.monotonic()
            run.result.set_result(credential)

    def _output(self) -> bytes:
        spec = {"interactive": self.is_interactive} | ({"cluster": self._cluster} if self._cluster else {})
        request = {"apiVersion": self._version, "kind": "ExecCredential", "spec": spec}
        try:
            done = subprocess.run(
                self._command,
                stdin=None if self.is_interactive else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=None if self.is_interactive else subprocess.PIPE,
                cwd=self._folder,
                env=os.environ | self._variables | {"KUBERNETES_EXEC_INFO": orjson.dumps(request).decode()},
                timeout=INTERACTIVE_RUN_SECONDS if self.is_interactive else RUN_SECONDS,
            )
        except subprocess.TimeoutExpired as error:
            raise LookupFailed(f"was stopped after {error.timeout:g} s") from None
        except (OSError, ValueError, TypeError) as error:
            raise LookupFailed(f"cannot be started: {error}") from None
        if done.returncode:
            # Not in the error, which reaches whoever made the request.
            if said := (done.stderr or b"").decode(errors="replace").strip():
                log.warning("The exec plugin %s said: %s", self._command[0], said[-2000:])
            raise LookupFailed(f"ended with the status {done.returncode}")
        return done.stdout

    def _parsed(self, output: bytes) -> tuple[Credential, float]:
        """With the seconds that it has left."""
        try:
            reply = orjson.loads(output)
            names = ("token", "clientCertificateData", "clientKeyData")
            credential = Credential(*((reply["status"].get(name) or "").strip() for name in names))
            ends = reply["status"].get("expirationTimestamp")
            seconds = datetime.fromisoformat(ends).timestamp() - time.time() if ends else math.inf
        except (ValueError, KeyError, TypeError, AttributeError):
            raise LookupFailed("printed no ExecCredential") from None
        if reply.get("apiVersion") != self._version:
            raise LookupFailed(f"printed no ExecCredential of {self._version}")
        if not credential.token and not (credential.certificate and credential.key):
            raise LookupFailed("printed neither a token nor a certificate with its key")
        return credential, seconds

    def _after_fork(self) -> None:
        """No thread comes along."""
        self._lock = threading.Lock()
        if self._run and not self._run.result.done():
            self._run = None


_plugins: dict[bytes, ExecPlugin] = {}


def exec_plugin(config: JsonObject, cluster: JsonObject, folder: str) -> ExecPlugin:
    """One for the process, since each job opens the kubeconfig anew."""
    key = orjson.dumps((config, cluster, folder))
    return _plugins.get(key) or _plugins.setdefault(key, ExecPlugin(config, cluster, folder))


def _cluster_info(cluster: JsonObject) -> JsonObject:
    info: dict[str, Json] = {name: cluster[name] for name in _CLUSTER_FIELDS if name in cluster}
    for extension in cluster.get("extensions") or ():
        if dig(extension, "name") == "client.authentication.k8s.io/exec":
            info["config"] = extension.get("extension")
    return info


def _is_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))
