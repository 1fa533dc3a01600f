"""A throwaway Kubernetes API on loopback: etcd, kube-apiserver and, if asked, the controller manager."""

import re
import signal
import ssl
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx

from devtools.credentials import CONTROLLERS, write_credentials
from devtools.environment import clean_environment
from devtools.process import Server, free_port, is_listening
from devtools.programs import OLDEST_KUBERNETES, program

# With the second flag alone, policies are saved but never applied.
MUTATING_ADMISSION_POLICY = (
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
)


@dataclass(frozen=True)
class Reply:
    """The apiserver's answer. `body` is parsed if it is JSON, and text otherwise."""

    status: int
    body: Any
    warnings: list[str]


class ControlPlane(Server):
    """Users: "admin" may do anything; "dev", of the group "developers", has no rights until bound.

    `flags` go to kube-apiserver, and may be changed before a `restart`. With `oldest`, it is the oldest
    version of Kubernetes that Gatehouse supports.
    """

    def __init__(self, *flags: str, controllers: bool = False, oldest: bool = False) -> None:
        super().__init__()
        self.flags = list(flags)
        self.url = f"https://127.0.0.1:{self.port}"
        self._controllers = controllers
        self._group = OLDEST_KUBERNETES if oldest else ""
        self._etcd_port = free_port()
        self._etcd_url = f"http://127.0.0.1:{self._etcd_port}"
        self._tokens: dict[str, str] = {}

    @property
    def kubeconfig(self) -> Path:
        return self.folder / "admin.kubeconfig"

    @property
    def dev_kubeconfig(self) -> Path:
        return self.folder / "dev.kubeconfig"

    def kubectl(
        self, *args: str | Path, input: str | None = None, user: str = "admin", check: bool = False
    ) -> subprocess.CompletedProcess[str]:
        """Run kubectl. A refusal is an ordinary result unless `check` is set."""
        options = [f"--kubeconfig={self.folder}/{user}.kubeconfig", f"--cache-dir={self.folder}/cache"]
        result = subprocess.run(
            [program("kubectl"), *options, *args],
            input=input or "",
            env=clean_environment(HOME=str(self.folder)),
            capture_output=True,
            text=True,
            timeout=120,
        )
        if check and result.returncode:
            raise RuntimeError(f"kubectl {' '.join(map(str, args))}: {result.stderr}")
        return result

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        user: str = "admin",
        content_type: str = "",
        headers: dict[str, str] | None = None,
    ) -> Reply:
        """One HTTP call, much quicker than kubectl. A PATCH is a merge patch unless told otherwise.

        A body of bytes is sent as it is.
        """
        usual_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {
            "Authorization": f"Bearer {self._tokens[user]}",
            "Content-Type": content_type or usual_type,
            **(headers or {}),
        }
        content: dict[str, Any] = {"content" if type(body) is bytes else "json": body}
        response = self._client.request(method, path, headers=headers, **content)
        is_json = response.headers.get("Content-Type", "").startswith("application/json")
        return Reply(
            response.status_code,
            response.json() if is_json else response.text,
            [_warning_text(header) for header in response.headers.get_list("Warning")],
        )

    def start(self) -> None:
        self._tokens = self._tokens or write_credentials(self.folder, self.url)
        self._start_etcd()
        self._start_apiserver()
        if self._controllers:
            self._start_controllers()

    def stop(self) -> None:
        if client := self.__dict__.pop("_client", None):
            client.close()
        super().stop()

    @cached_property
    def _client(self) -> httpx.Client:
        trust = ssl.create_default_context(cafile=self.folder / "tls.crt")
        return httpx.Client(base_url=self.url, verify=trust, trust_env=False, timeout=90)

    def _start_etcd(self) -> None:
        self._spawn(
            program("etcd"),
            "--data-dir=etcd",
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            "--listen-peer-urls=http://127.0.0.1:0",
            stop_signal=signal.SIGTERM,
        ).wait_ready(lambda: is_listening(self._etcd_port))

    def _start_apiserver(self) -> None:
        # That plugin refuses every Pod until a controller has made its namespace's service account.
        accounts = self._controllers or any(
            re.match(r"--enable-admission-plugins=.*\bServiceAccount\b", flag) for flag in self.flags
        )
        self._spawn(
            program("kube-apiserver", self._group),
            f"--etcd-servers={self._etcd_url}",
            f"--secure-port={self.port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--allow-privileged=true",
            "--authorization-mode=RBAC",
            "--token-auth-file=tokens.csv",
            "--tls-cert-file=tls.crt",
            "--tls-private-key-file=tls.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            *([] if accounts else ["--disable-admission-plugins=ServiceAccount"]),
            *self.flags,
            stop_signal=signal.SIGKILL,  # a graceful stop waits up to a minute for open watches
        ).wait_ready(
            lambda: self._answers("/readyz") and self._answers("/api/v1/namespaces/default"),
            ignore=(httpx.TransportError,),
        )

    def _start_controllers(self) -> None:
        self._spawn(
            program("kube-controller-manager", self._group),
            f"--kubeconfig={self.folder}/{CONTROLLERS}.kubeconfig",
            "--secure-port=0",
            "--leader-elect=false",
            "--root-ca-file=tls.crt",
            "--service-account-private-key-file=accounts.key",
            f"--flex-volume-plugin-dir={self.folder}/volume-plugins",  # it creates this folder
            stop_signal=signal.SIGKILL,
        ).wait_ready(lambda: self._answers("/api/v1/namespaces/default/serviceaccounts/default"))

    def _answers(self, path: str) -> bool:
        return self.request("GET", path).status == 200


def _warning_text(header: str) -> str:
    """The text of a header such as `299 - "a \\"quoted\\" word"`."""
    return re.sub(r"\\(.)", r"\1", header.partition('"')[2][:-1])
