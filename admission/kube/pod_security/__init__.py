"""The Pod Security Standards, at every level and version."""

from admission.kube.pod_security.model import Breach, Check, Container, Level
from admission.kube.pod_security.standards import CHECKS, LATEST, checks_for, evaluate, parse_version

__all__ = [
    "CHECKS",
    "LATEST",
    "Breach",
    "Check",
    "Container",
    "Level",
    "checks_for",
    "evaluate",
    "parse_version",
]
