"""The Pod Security levels that a Namespace's labels ask for."""

from collections.abc import Mapping
from typing import NamedTuple, get_args

from admission.kube.pod_security import Level, parse_version
from admission.rule import Violation
from admission.values import JsonObject, format_path

PREFIX = "pod-security.kubernetes.io/"
MODES = ("enforce", "audit", "warn")
LEVELS: tuple[Level, ...] = get_args(Level)
"""From the loosest to the strictest."""


class Standard(NamedTuple):
    level: Level
    version: str

    def __str__(self) -> str:
        return f"{self.level}:{self.version}"

    def stricter_than(self, other: "Standard") -> bool:
        return LEVELS.index(self.level) > LEVELS.index(other.level)


class Standards(NamedTuple):
    enforce: Standard
    audit: Standard
    warn: Standard
    mistakes: tuple[Violation, ...]


def read_labels(labels: JsonObject, defaults: Mapping[str, Standard]) -> Standards:
    """A bad level fails closed for `enforce`, and open for the others."""
    found, mistakes = [], []
    for mode in MODES:
        key = PREFIX + mode
        level = labels.get(key, defaults[mode].level)
        version = str(labels.get(f"{key}-version", defaults[mode].version))
        if level not in LEVELS:
            mistakes.append(
                Violation(f"{level!r} is not a level", _place(key), f"use one of: {', '.join(LEVELS)}")
            )
            level = "restricted" if mode == "enforce" else "privileged"
        try:
            parse_version(version)
        except ValueError as error:
            mistakes.append(Violation(str(error), _place(f"{key}-version")))
            version = "latest"
        found.append(Standard(level, version))
    enforce, audit, warn = found
    if (
        labels.get(f"{PREFIX}enforce") in LEVELS
        and f"{PREFIX}warn" not in labels
        and enforce.stricter_than(warn)
    ):
        warn = Standard(enforce.level, warn.version if f"{PREFIX}warn-version" in labels else enforce.version)
    return Standards(enforce, audit, warn, tuple(mistakes))


def _place(key: str) -> str:
    return format_path(("metadata", "labels", key))
