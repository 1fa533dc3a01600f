"""The Retry-After header, as Kubernetes' own client reads it."""

from collections.abc import Mapping

MAX_RETRIES = 10


def retry_after(headers: Mapping[str, str]) -> int | None:
    """In seconds. A date does not count."""
    text = headers.get("Retry-After", "")
    return int(text) if text.isdecimal() and len(text) < 10 else None
