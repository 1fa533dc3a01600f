"""The apiserver's address and our credentials for it, which may change while the process runs.

The `kubernetes` client reads the kubeconfig. It would read a `tokenFile` once, and it neither limits nor
repeats an exec plugin's run, so those two are kept from it.
"""

import base64
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.connection import Connection
from admission.cluster.exec_plugin import INTERACTIVE_RUN_SECONDS, Credential, ExecPlugin, exec_plugin

RELOAD_SECONDS = 1.0


class BadConnection(LookupFailed):
    """The kubeconfig or the pod's service account cannot be used."""


class Access(NamedTuple):
    pool: Any
    """urllib3's connections, which hold the client certificate."""
    authorization: str


class Login:
    """Safe to share between threads. Raises BadConnection."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._source = _Source(connection)
        self._reloaded_at = -RELOAD_SECONDS
        self._lock = threading.Lock()
        self.host: str = self._source.configuration.host
        if (plugin := self._source.plugin) and plugin.is_interactive:
            with suppress(LookupFailed):  # a person takes longer than a call may
                plugin.credential(Deadline(INTERACTIVE_RUN_SECONDS))

    def access(self, deadline: Deadline) -> Access:
        return self._source.access(deadline)

    def renew(self) -> None:
        """After a 401. The kubeconfig itself may be a mounted Secret that has been replaced."""
        with self._lock:
            if self._source.plugin:
                self._source.plugin.refused()
            if time.monotonic() - self._reloaded_at < RELOAD_SECONDS:
                return
            self._reloaded_at = time.monotonic()
            with suppress(BadConnection):
                source = _Source(self._connection)
                # Another cluster's credentials must not go to this one.
                if source.configuration.host == self.host:
                    self._source, old = source, self._source
                    old.close()

    def close(self) -> None:
        self._source.close()


class _TokenFile:
    """Read for each call, which costs far less than the call. The last token covers a rewrite."""

    def __init__(self, path: Path, token: str = "") -> None:
        self._path, self._token = path, token
        if not self.read():
            raise OSError(f"the token file {path} is missing, unreadable or empty")

    def read(self) -> str:
        with suppress(OSError, ValueError):
            self._token = self._path.read_text().strip() or self._token
        return self._token


class _Source:
    """One reading of the kubeconfig, or of the pod's service account."""

    def __init__(self, connection: Connection) -> None:
        from kubernetes.config import ConfigException

        if not connection.has_cluster:
            raise BadConnection("there is no cluster; give --kubeconfig or --in-cluster")
        self.plugin: ExecPlugin | None = None
        self._token_file: _TokenFile | None = None
        self._lock = threading.Lock()
        self._certificate = ""
        try:
            self.configuration = self._load(path) if (path := connection.kubeconfig) else self._load_account()
            self._pool = _pool(self.configuration)
        except Exception as error:
            source = f"the kubeconfig {connection.kubeconfig}" if connection.kubeconfig else "--in-cluster"
            # Other errors, such as YAML's, quote the file, which holds credentials.
            plain = isinstance(error, ConfigException | OSError)
            raise BadConnection(f"{source} cannot be used: {error if plain else 'it is malformed'}") from None

    def access(self, deadline: Deadline) -> Access:
        if self.plugin:
            credential = self.plugin.credential(deadline)
            if credential.certificate:
                self._present(credential)
            header = credential.token and f"Bearer {credential.token}"
        elif self._token_file:
            header = f"Bearer {self._token_file.read()}"
        else:
            # Asked for on each call, as this is what renews an auth-provider's token.
            header = "".join(one["value"].strip() for one in self.configuration.auth_settings().values())
        if not (header.isascii() and header.isprintable()):
            raise LookupFailed("the token for the apiserver holds characters that no token has")
        return Access(self._pool, header)

    def close(self) -> None:
        self._pool.clear()

    def _load(self, path: Path) -> Any:
        from kubernetes.config import ConfigException
        from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

        if (whole := KubeConfigMerger(str(path)).config) is None:
            raise ConfigException("there is no such file")
        context = whole["contexts"].get_with_name(whole["current-context"])["context"]
        cluster = whole["clusters"].get_with_name(context["cluster"])["cluster"].value
        named = whole["users"].get_with_name(context.safe_get("user"), safe=True)
        user = (named and named.safe_get("user")) or {}
        folder = path.expanduser().absolute().parent
        token_file, command = user.pop("tokenFile", None), user.pop("exec", None)
        if token_file:
            self._token_file = _TokenFile(folder / token_file, user.get("token") or "")
        elif command and not user.get("token") and not user.get("auth-provider"):
            if authority := cluster.get("certificate-authority"):
                data = base64.b64encode((folder / authority).read_bytes()).decode()
                cluster = {"certificate-authority-data": data} | cluster
            self.plugin = exec_plugin(command, cluster, str(folder))
        configuration = _blank_configuration()
        KubeConfigLoader(whole, config_base_path=None).load_and_set(configuration)
        return configuration

    def _load_account(self) -> Any:
        from kubernetes.config import incluster_config

        configuration = _blank_configuration()
        incluster_config.load_incluster_config(configuration, try_refresh_token=False)
        self._token_file = _TokenFile(Path(incluster_config.SERVICE_TOKEN_FILENAME))
        return configuration

    def _present(self, credential: Credential) -> None:
        """A connection keeps the certificate that it was opened with, so another one takes another pool."""
        from kubernetes.config.kube_config import FileOrData

        with self._lock:
            if credential.certificate == self._certificate:
                return
            self.configuration.cert_file, self.configuration.key_file = (
                FileOrData({"data": pem}, None, "data", base64_file_content=False).as_file()
                for pem in (credential.certificate, credential.key)
            )
            self.close()
            self._pool, self._certificate = _pool(self.configuration), credential.certificate


def _blank_configuration() -> Any:
    from kubernetes import client

    configuration = client.Configuration(proxy="")  # only a kubeconfig's `proxy-url` counts
    configuration.connection_pool_maxsize = 64
    return configuration


def _pool(configuration: Any) -> Any:
    from kubernetes.client.rest import RESTClientObject

    return RESTClientObject(configuration).pool_manager
