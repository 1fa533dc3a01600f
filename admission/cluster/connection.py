"""Which cluster and hosts a process may reach. With nothing given, it reaches none."""

from dataclasses import dataclass, field
from pathlib import Path

from admission.base.wildcard import has_wildcard, wildcard_match
from admission.cluster.own_secrets import Own

SOME_NAMESPACE = "NAMESPACE"
"""Stands where a Secret's is not known. No real one is in capitals."""


@dataclass(frozen=True, slots=True)
class Connection:
    kubeconfig: Path | None = None
    in_cluster: bool = False
    allowed_hosts: tuple[str, ...] = ()
    allowed_secrets: tuple[str, ...] = ()
    """NAMESPACE/NAME of the Secrets that steps may use as credentials. Either part may hold wildcards."""
    trust_root: Path | None = None
    registry_ca: Path | None = None
    registry_config: Path | None = None
    reads_registries: bool = True
    own: Own = field(default_factory=Own)
    """What is Gatehouse's own in that cluster."""

    @property
    def has_cluster(self) -> bool:
        return self.in_cluster or self.kubeconfig is not None

    def allows_secret(self, secret: str) -> bool:
        return any(wildcard_match(pattern, secret) for pattern in self.allowed_secrets)

    def place_secret(self, secret: str) -> str:
        """As NAMESPACE/NAME. A bare name is in the first namespace in which it is allowed."""
        homes = (entry.partition("/")[0] for entry in self.allowed_secrets)
        places = (f"{home}/{secret}" for home in homes if not has_wildcard(home))
        return (
            secret
            if "/" in secret
            else next(filter(self.allows_secret, places), f"{SOME_NAMESPACE}/{secret}")
        )
