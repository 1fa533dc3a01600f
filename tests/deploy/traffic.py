"""Steady writes of good and bad pods."""

import itertools
import json
import ssl
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

import httpx

from devtools.process import wait_until

WRITERS = 3
PAUSE_SECONDS = 0.15


@dataclass(frozen=True)
class Write:
    name: str
    started: float
    ended: float
    verdict: str
    """admitted, denied, or the error."""


def new_pod(name, *, privileged=False, team="shop"):
    container = {"name": "app", "image": "app:1", "securityContext": {"privileged": privileged}}
    return {"metadata": {"name": name, "labels": {"team": team}}, "spec": {"containers": [container]}}


class Traffic:
    def __init__(self, plane, writers=WRITERS):
        self.plane, self.writes, self._writers = plane, [], writers
        self._numbers, self._stopped = itertools.count(), threading.Event()

    @contextmanager
    def flowing(self):
        threads = [threading.Thread(target=self._write) for _ in range(self._writers)]
        self._stopped.clear()
        for thread in threads:
            thread.start()
        try:
            yield self
        finally:
            self._stopped.set()
            for thread in threads:
                thread.join()

    def let_pass(self, count=12):
        """Waits for more verdicts, so that no fault comes and goes unobserved."""
        start = len(self.writes)
        wait_until(
            lambda: sum(w.verdict in ("admitted", "denied") for w in self.writes[start:]) >= count, "verdicts"
        )

    def _write(self):
        token = json.loads(self.plane.kubeconfig.read_text())["users"][0]["user"]["token"]
        trust = ssl.create_default_context(cafile=self.plane.folder / "tls.crt")
        with httpx.Client(
            verify=trust, trust_env=False, timeout=90, headers={"Authorization": f"Bearer {token}"}
        ) as client:
            while not self._stopped.wait(PAUSE_SECONDS):
                number, started = next(self._numbers), time.monotonic()
                name = f"{'bad' if number % 2 else 'good'}-{number}"
                try:
                    url = f"{self.plane.url}/api/v1/namespaces/default/pods"
                    reply = client.post(url, json=new_pod(name, privileged=bool(number % 2)))
                    denied = "denied the request" in reply.text and "could not be checked" not in reply.text
                    verdict = "admitted" if reply.is_success else "denied" if denied else reply.text
                except httpx.TransportError as error:
                    verdict = repr(error)
                self.writes.append(Write(name, started, time.monotonic(), verdict))
