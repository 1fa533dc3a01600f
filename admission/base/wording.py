"""Small helpers for messages."""

from datetime import UTC, datetime


def count(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or f'{singular}s'}"


def kube_time(time: datetime) -> str:
    """As Kubernetes writes one: in UTC, to the second."""
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
