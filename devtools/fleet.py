"""A real portal with agents on loopback, for tests, the demo and benchmarks."""

import json
import shutil
import ssl
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import httpx

from devtools.controlplane import ControlPlane
from devtools.gatehouse import COMMAND, Gatehouse
from devtools.process import Process, Server, free_port, wait_until


class Agent(Server):
    """`gatehouse agent`. Its `token`, `flags` and `env` may be changed before a `restart`."""

    def __init__(
        self,
        name: str,
        server: str,
        token: str,
        *flags: str | Path,
        cluster: ControlPlane | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__()
        self.name, self.server, self.token, self.cluster = name, server, token, cluster
        self.flags, self.env = list(flags), {"PYTHONDONTWRITEBYTECODE": "", **(env or {})}
        self.status_port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self._plain = httpx.Client(trust_env=False, timeout=90, headers={"Connection": "close"})

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def process(self) -> Process:
        return self.processes[0]

    @cached_property
    def webhook(self) -> httpx.Client:
        trust = ssl.create_default_context(cafile=self.data / "tls" / "ca.crt")
        return httpx.Client(base_url=self.url, verify=trust, trust_env=False, timeout=90)

    def start(self) -> None:
        """Until it answers probes. `wait_ready` also waits for a release."""
        flags = [
            f"--webhook-port={self.port}",
            f"--status-port={self.status_port}",
            f"--server={self.server}",
        ]
        flags += ["--drain-seconds=0", "--workers=1", f"--data-dir={self.data}"]
        flags += [f"--kubeconfig={self.cluster.kubeconfig}"] if self.cluster else []
        env = {"GATEHOUSE_TOKEN": self.token, **self.env}
        command = [*COMMAND, "agent", *flags, *self.flags]
        self.processes.append(Process(command, self.folder / "agent.log", env=env, cwd=self.folder))
        self.process.wait_ready(lambda: self.status("/healthz").is_success, ignore=(httpx.TransportError,))

    def wait_ready(self) -> Self:
        self.process.wait_ready(lambda: self.status("/readyz").is_success)
        return self

    def stop(self) -> None:
        if client := self.__dict__.pop("webhook", None):
            client.close()
        super().stop()

    def status(self, path: str) -> httpx.Response:
        return self._plain.get(f"http://127.0.0.1:{self.status_port}{path}")

    def release(self) -> int:
        """The one that its workers hold."""
        lines = self.status("/metrics").text.splitlines()
        return int(min(float(one.split()[-1]) for one in lines if one.startswith("gatehouse_release ")))

    def review(self, body: Mapping[str, Any], phase: str = "validate") -> dict[str, Any]:
        """The `response` to an AdmissionReview."""
        return dict(self.webhook.post(f"/{phase}", json=body).raise_for_status().json()["response"])


class Fleet(ExitStack):
    """Starts `hub`, a `gatehouse serve` whose own cluster is "default". The arguments are the hub's."""

    def __init__(self, *flags: str | Path, **options: Any) -> None:
        super().__init__()
        self.hub = Gatehouse(*flags, **options)
        self.agents: dict[str, Agent] = {}

    def __enter__(self) -> Self:
        self.kubeconfigs = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="gatehouse-fleet-")))
        self.hub.env["GATEHOUSE_KUBECONFIG_DIR"] = str(self.kubeconfigs)
        self.enter_context(self.hub)
        return self

    def add(
        self,
        name: str,
        *flags: str | Path,
        stage: int = 1,
        labels: Mapping[str, str] | None = None,
        cluster: ControlPlane | None = None,
        reached: bool = True,
    ) -> Agent:
        """Starts its agent with these flags. The workers get its kubeconfig if it is `reached`."""
        if cluster and reached:
            shutil.copy(cluster.kubeconfig, self.kubeconfigs / f"{name}.yaml")
        given = [f"--stage={stage}", *(f"--label={key}={value}" for key, value in (labels or {}).items())]
        token = json.loads(self.hub.run("clusters", "add", name, "-ojson", *given).stdout)["token"]
        agent = self.agents[name] = Agent(name, self.hub.portal_url, token, *flags, cluster=cluster)
        return self.enter_context(agent).wait_ready()

    def clusters(self) -> dict[str, dict[str, Any]]:
        """As `clusters list` gives them, by name."""
        return {row["name"]: row for row in json.loads(self.hub.run("clusters", "list", "-ojson").stdout)}

    def wait_live(self) -> None:
        """Until each agent holds the release that its cluster has now, and that one is registered."""
        rows = self.clusters()
        for name in rows.keys() & self.agents.keys():
            _wait_for(self.agents[name], rows[name]["release"])


def _wait_for(agent: Agent, number: int) -> None:
    def is_registered(cluster: ControlPlane) -> bool:
        path = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations?resourceVersion=0"
        found = (one["metadata"].get("annotations", {}) for one in cluster.request("GET", path).body["items"])
        return any(
            one.get("gatehouse.dev/release", "").startswith((f"{number}@", f"{number}#")) for one in found
        )

    wait_until(lambda: agent.release() == number, f"release {number} to reach {agent.name}")
    if cluster := agent.cluster:
        wait_until(lambda: is_registered(cluster), f"release {number} to be registered in {agent.name}")
