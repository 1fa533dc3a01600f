"""Which cluster and hosts a process may reach. With nothing given, it reaches none."""

import os
from dataclasses import dataclass
from pathlib import Path

from admission.base.wildcard import wildcard_match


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

    @property
    def has_cluster(self) -> bool:
        return self.in_cluster or self.kubeconfig is not None

    def allows_secret(self, secret: str) -> bool:
        return any(wildcard_match(pattern, secret) for pattern in self.allowed_secrets)

    @classmethod
    def from_environment(cls) -> "Connection":
        """From the twins of the flags. KUBECONFIG is never read."""
        return cls(
            _file("GATEHOUSE_KUBECONFIG"),
            os.environ.get("GATEHOUSE_IN_CLUSTER", "").lower() in ("1", "true", "yes", "on"),
            tuple(os.environ.get("GATEHOUSE_ALLOW_HOST", "").replace(",", " ").split()),
            tuple(os.environ.get("GATEHOUSE_ALLOW_SECRET", "").replace(",", " ").split()),
            _file("GATEHOUSE_TRUST_ROOT"),
            _file("GATEHOUSE_REGISTRY_CA"),
            _file("GATEHOUSE_REGISTRY_CONFIG"),
        )

    def to_environment(self) -> dict[str, str]:
        return {
            "GATEHOUSE_KUBECONFIG": _name(self.kubeconfig),
            "GATEHOUSE_IN_CLUSTER": "true" if self.in_cluster else "false",
            "GATEHOUSE_ALLOW_HOST": " ".join(self.allowed_hosts),
            "GATEHOUSE_ALLOW_SECRET": " ".join(self.allowed_secrets),
            "GATEHOUSE_TRUST_ROOT": _name(self.trust_root),
            "GATEHOUSE_REGISTRY_CA": _name(self.registry_ca),
            "GATEHOUSE_REGISTRY_CONFIG": _name(self.registry_config),
        }


def _file(variable: str) -> Path | None:
    return Path(name) if (name := os.environ.get(variable)) else None


def _name(file: Path | None) -> str:
    """Links stay as they are: a mounted Secret is renewed by moving one."""
    return str(file.absolute()) if file else ""
