"""How the workers write. The flags reach them through the environment."""

import os
from dataclasses import asdict, dataclass


@dataclass(frozen=True, slots=True)
class Settings:
    adopt_kyverno: bool = False
    write_rate: float = 50.0
    sync_seconds: float = 5.0
    reconcile_seconds: float = 60.0

    @classmethod
    def from_environment(cls) -> "Settings":
        numbers = ("write_rate", "sync_seconds", "reconcile_seconds")
        given = {name: float(text) for name in numbers if (text := os.environ.get(_variable(name)))}
        return cls(os.environ.get(_variable("adopt_kyverno")) == str(True), **given)

    def to_environment(self) -> dict[str, str]:
        return {_variable(name): str(value) for name, value in asdict(self).items()}


def _variable(name: str) -> str:
    return f"GATEHOUSE_{name.upper()}"
