"""Which cluster and hosts a process may reach. With nothing given, it reaches none."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Connection:
    kubeconfig: Path | None = None
    in_cluster: bool = False
    allowed_hosts: tuple[str, ...] = ()

    @property
    def has_cluster(self) -> bool:
        return self.in_cluster or self.kubeconfig is not None

    @classmethod
    def from_environment(cls) -> "Connection":
        """From the twins of --kubeconfig, --in-cluster and --allow-host. KUBECONFIG is never read."""
        kubeconfig = os.environ.get("GATEHOUSE_KUBECONFIG")
        return cls(
            Path(kubeconfig) if kubeconfig else None,
            os.environ.get("GATEHOUSE_IN_CLUSTER", "").lower() in ("1", "true", "yes", "on"),
            tuple(os.environ.get("GATEHOUSE_ALLOW_HOST", "").replace(",", " ").split()),
        )

    def to_environment(self) -> dict[str, str]:
        return {
            "GATEHOUSE_KUBECONFIG": str(self.kubeconfig.resolve()) if self.kubeconfig else "",
            "GATEHOUSE_IN_CLUSTER": "true" if self.in_cluster else "false",
            "GATEHOUSE_ALLOW_HOST": " ".join(self.allowed_hosts),
        }
