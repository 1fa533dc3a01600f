"""Where the apiserver finds the webhook, and what it must never send there."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlsplit

from admission.base.dns import DNS_LABEL
from admission.cluster.hosts import service_namespace

SYSTEM_NAMESPACES = ("kube-system", "kube-node-lease")
DEFAULT_TIMEOUT_SECONDS = 10
KYVERNO_CONFIG = "kyverno/kyverno"


class BadOptions(ValueError):
    """Names the flag, the cause and the fix."""


class Service(NamedTuple):
    namespace: str
    name: str
    port: int

    @property
    def host(self) -> str:
        """The name that the serving certificate must hold."""
        return f"{self.name}.{self.namespace}.svc"


@dataclass(frozen=True, slots=True)
class Options:
    url: str = ""
    service: str = ""
    """NAMESPACE/NAME[:PORT]."""
    own_namespace: str = ""
    excluded_namespaces: tuple[str, ...] = ()
    included_namespaces: tuple[str, ...] = ()
    """Taken off the default exclusions."""
    timeout: int = DEFAULT_TIMEOUT_SECONDS
    recorded_kinds: tuple[str, ...] = ()
    """KIND[.GROUP], sent to the webhook even where no step matches."""
    backing_hosts: tuple[str, ...] = ()
    """Those of the database and the broker."""
    cluster_policies: bool = False
    shadow: bool = False
    exception_namespaces: tuple[str, ...] = ()
    """`*` stands for all."""
    kyverno_config: str = ""
    """NAMESPACE/NAME of the ConfigMap whose exclusions are followed."""

    def __post_init__(self) -> None:
        if self.url and self.service:
            raise BadOptions("give --webhook-url or --webhook-service, not both")
        if self.url and not _is_webhook_url(self.url):
            raise BadOptions("--webhook-url must be https://HOST[:PORT][/PATH], with no user, ? or #")
        if self.service and not (self.by_service and 0 < self.by_service.port < 65536):
            raise BadOptions(f"--webhook-service {self.service!r} is not NAMESPACE/NAME[:PORT]")
        own = (self.own_namespace,) if self.own_namespace else ()
        listed = (name for name in self.exception_namespaces if name != "*")
        check_namespaces((*own, *self.excluded_namespaces, *self.included_namespaces, *listed))
        if not 1 <= self.timeout <= 30:
            raise BadOptions("--webhook-timeout must be from 1 to 30 seconds, as the apiserver demands")
        for kind in self.recorded_kinds:
            if not re.fullmatch(r"[A-Z][A-Za-z0-9]*(\.[-a-z0-9.]+)?", kind):
                raise BadOptions(f"--record-kind {kind!r} is not KIND[.GROUP], as in Pod or Deployment.apps")
        if self.kyverno_config and not re.fullmatch(rf"{DNS_LABEL}/[a-z0-9][-a-z0-9.]*", self.kyverno_config):
            raise BadOptions(f"--kyverno-config {self.kyverno_config!r} is not NAMESPACE/NAME")
        if (self.kyverno_config or self.exception_namespaces) and not self.follows:
            raise BadOptions("--kyverno-config and --exception-namespace need --cluster-policies or --shadow")

    @property
    def follows(self) -> bool:
        """Whether policies come from the cluster."""
        return self.cluster_policies or self.shadow

    @property
    def serves_policies(self) -> bool:
        """Whether Gatehouse also answers for them there, with CRDs, hooks and a status."""
        return self.cluster_policies and not self.shadow

    @property
    def followed_config(self) -> str:
        return self.kyverno_config or (KYVERNO_CONFIG if self.shadow else "")

    def why_no_exceptions(self, namespace: str) -> str:
        """Empty if an exception that is applied there counts."""
        if {"*", namespace}.isdisjoint(self.exception_namespaces):
            return f"exceptions in {namespace} do not count; an administrator can give --exception-namespace"
        return ""

    @property
    def home(self) -> str:
        """The namespace that Gatehouse runs in, if it runs in the cluster."""
        return self.own_namespace or (self.by_service.namespace if self.by_service else "")

    @property
    def has_address(self) -> bool:
        return bool(self.url or self.service)

    @property
    def by_service(self) -> Service | None:
        found = re.fullmatch(rf"({DNS_LABEL})/({DNS_LABEL})(?::([0-9]{{1,5}}))?", self.service)
        return Service(found[1], found[2], int(found[3] or 443)) if found else None

    @property
    def host(self) -> str:
        """The name that the apiserver expects in the serving certificate. Empty with no address."""
        return self.by_service.host if self.by_service else urlsplit(self.url).hostname or ""

    @property
    def base_url(self) -> str:
        """What the apiserver calls, less a hook's path. Empty with no address."""
        return f"https://{self.host}:{self.by_service.port}" if self.by_service else self.url

    @property
    def exclusions(self) -> list[str]:
        """The namespaces that are outside the registration, sorted."""
        service = self.by_service
        defaults = {*SYSTEM_NAMESPACES, self.own_namespace, service.namespace if service else ""}
        for host in self.backing_hosts:
            # Inside a cluster, NAME.NAMESPACE is a Service too.
            short = re.fullmatch(rf"{DNS_LABEL}\.({DNS_LABEL})", host) if service else None
            defaults.add(service_namespace(host) or (short[1] if short else ""))
        return sorted((defaults - {"", *self.included_namespaces}) | set(self.excluded_namespaces))


def words(*texts: str) -> tuple[str, ...]:
    return tuple(" ".join(texts).replace(",", " ").split())


def check_namespaces(names: Iterable[str]) -> None:
    for name in names:
        if not re.fullmatch(DNS_LABEL, name):
            raise BadOptions(f"{name!r} is no namespace's name; write it in full, with no wildcard")


def hosts_in(*urls: str) -> tuple[str, ...]:
    """A URL of PostgreSQL's may list several."""
    places = (urlsplit(url).netloc for url in urls)
    return tuple(host.partition(":")[0].lower() for host in words(*(p.rpartition("@")[2] for p in places)))


def _is_webhook_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme == "https" and bool(url.hostname) and url.port != 0 and not set("@?# ") & set(text)
    except ValueError:
        return False
