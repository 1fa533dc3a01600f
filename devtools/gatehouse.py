"""A real `gatehouse serve` on loopback, for tests, the demo and benchmarks."""

import json
import re
import ssl
import subprocess
import sys
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import httpx
from prometheus_client.parser import text_string_to_metric_families

from devtools.controlplane import ControlPlane
from devtools.environment import clean_environment
from devtools.process import Process, Server, free_port, wait_until
from devtools.warm import run_warm

COMMAND = (sys.executable, "-m", "portal")


class Portal(httpx.Client):
    """A browser without pages: it keeps cookies, follows redirects and sends the CSRF token."""

    def __init__(self, url: str) -> None:
        super().__init__(base_url=url, follow_redirects=True, trust_env=False, timeout=90)

    def submit(self, path: str, **fields: Any) -> httpx.Response:
        """Opens a form and posts these fields."""
        self.get(path).raise_for_status()
        return self.post(path, data={"csrfmiddlewaretoken": self.cookies["csrftoken"], **fields})


class Gatehouse(Server):
    """`flags` go to `serve` and `env` to every command; both may be changed before a `restart`."""

    def __init__(
        self,
        *flags: str | Path,
        cluster: ControlPlane | None = None,
        env: Mapping[str, str] | None = None,
        command: Sequence[str | Path] = COMMAND,
        port: int | None = None,
        portal_port: int | None = None,
        status_port: int | None = None,
        warm: bool = False,
    ) -> None:
        super().__init__()
        self.port = port or self.port
        self.flags = list(flags)
        self.env = {"PYTHONDONTWRITEBYTECODE": "", **(env or {})}  # compiled files halve each start
        self.cluster = cluster
        self.portal_port, self.status_port = portal_port or free_port(), status_port or free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.portal_url = f"http://127.0.0.1:{self.portal_port}"
        self.status_url = f"http://127.0.0.1:{self.status_port}"
        self._command = command
        self._warm = warm
        self._plain = httpx.Client(trust_env=False, timeout=90, headers={"Connection": "close"})

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def process(self) -> Process:
        return self.processes[0]

    @property
    def password(self) -> str:
        """That of the user "admin"."""
        return str(re.findall(r"Password: +(\w+)\n", self.process.output())[0])

    @cached_property
    def webhook(self) -> httpx.Client:
        return httpx.Client(base_url=self.url, verify=self.trust(), trust_env=False, timeout=90)

    @cached_property
    def portal(self) -> Portal:
        """Logged in as "admin"."""
        return self.login()

    def trust(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.data / "tls" / "ca.crt")

    def start(self) -> None:
        ports = f"--webhook-port={self.port}", f"--portal-port={self.portal_port}"
        command = [*self._command, "serve", *ports, f"--status-port={self.status_port}", "--drain-seconds=0"]
        log = self.folder / "serve.log"
        starts = log.read_text().count("Gatehouse is running") if log.exists() else 0
        process = Process([*command, *self.flags], log, env=self._environment(), cwd=self.folder)
        self.processes.append(process)
        process.wait_ready(
            lambda: (
                process.output().count("Gatehouse is running") > starts and self.status("/readyz").is_success
            ),
            ignore=(httpx.TransportError,),
        )
        if self.cluster:
            self._wait_registered(self.cluster)

    def stop(self) -> None:
        for name in ("webhook", "portal"):
            if client := self.__dict__.pop(name, None):
                client.close()
        super().stop()

    def run(self, *args: str | Path, input: str = "", check: bool = True) -> subprocess.CompletedProcess[str]:
        """Another command, on the same data folder and cluster."""
        env, command = clean_environment(**self._environment()), [*self._command, *args]
        if self._warm and self._command is COMMAND and "PYTHONPATH" not in self.env:
            result = run_warm(args, env=env, cwd=self.folder, input=input)
        else:
            result = subprocess.run(
                command, input=input, env=env, cwd=self.folder, capture_output=True, text=True, timeout=240
            )
        if check and result.returncode:
            raise RuntimeError(f"gatehouse {' '.join(map(str, args))}: {result.stderr}")
        return result

    def publish(self, *documents: str | Path | Mapping[str, Any], mode: str = "") -> int:
        """Adds YAML texts, files, folders or objects to the release, and gives its number once it is live."""
        paths = [str(item.resolve()) for item in documents if isinstance(item, Path)]
        texts = [d if isinstance(d, str) else json.dumps(d) for d in documents if not isinstance(d, Path)]
        flags = ["--publish", *(["--mode", mode] if mode else [])]
        # The leading marker keeps a first document in JSON from being taken for a stream of JSON.
        self.run("import", *flags, *paths, *(["-"] if texts else []), input="\n---\n".join(["", *texts]))
        return self.wait_live()

    def roll_back(self, number: int = 0) -> int:
        """To the empty release by default, so that tests can share a server."""
        self.portal.submit(f"/admin/store/release/{number}/rollback/").raise_for_status()
        return self.wait_live()

    def wait_live(self) -> int:
        """Until every worker holds the newest release, and the cluster, if any, is told what to send."""
        number = self.metric("gatehouse_published_release")
        wait_until(lambda: self.metric("gatehouse_release") == number, f"release {number:g} to be live")
        if self.cluster:
            self._wait_registered(self.cluster)
        return int(number)

    def review(self, body: Mapping[str, Any], phase: str = "validate") -> dict[str, Any]:
        """The `response` to an AdmissionReview."""
        return dict(self.webhook.post(f"/{phase}", json=body).raise_for_status().json()["response"])

    def decisions(self, *flags: str) -> list[dict[str, Any]]:
        """What is stored by now. Use `wait_until` for a decision that was just made."""
        lines = self.run("decisions", "--format=jsonl", *flags).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def login(self, username: str = "admin", password: str = "") -> Portal:
        portal = Portal(self.portal_url)
        page = portal.submit("/admin/login/", username=username, password=password or self.password)
        if "login" in page.url.path:
            raise RuntimeError(f"{username} could not log in")
        return portal

    def status(self, path: str) -> httpx.Response:
        return self._plain.get(self.status_url + path)

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples with these labels, on the portal's port, which shows all of them."""
        text = self._plain.get(f"{self.portal_url}/metrics").raise_for_status().text
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    def _environment(self) -> dict[str, str]:
        cluster = {"GATEHOUSE_KUBECONFIG": str(self.cluster.kubeconfig)} if self.cluster else {}
        return {"GATEHOUSE_DATA_DIR": str(self.data), **cluster, **self.env}

    def _wait_registered(self, cluster: ControlPlane) -> None:
        wait_until(lambda: not self.metric("gatehouse_jobs_unfinished", task="register"), "the registration")
        if self.metric("gatehouse_job_failing", task="register"):
            raise RuntimeError(f"the registration failed:\n{self.process.output()[-2000:]}")
        for kind in ("mutating", "validating"):
            # Admission reads the apiserver's cache, which resourceVersion=0 shows.
            path = f"/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations"
            wait_until(partial(_is_cached, cluster, path), "the apiserver to notice the registration")


def _is_cached(cluster: ControlPlane, path: str) -> bool:
    stored, cached = (cluster.request("GET", path + query).body for query in ("", "?resourceVersion=0"))
    return bool(stored["items"] == cached["items"])
