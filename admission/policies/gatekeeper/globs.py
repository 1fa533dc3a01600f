"""Gatekeeper's patterns for names, which take a `*` only at either end."""

from typing import Annotated

from pydantic import AfterValidator

from admission.base.wildcard import has_wildcard


def _checked(pattern: str) -> str:
    if has_wildcard(pattern.removeprefix("*").removesuffix("*")):
        raise ValueError(f"{pattern!r} has a wildcard inside it; put a * only at the start or the end")
    return pattern


Glob = Annotated[str, AfterValidator(_checked)]


def matches_generated(pattern: str, prefix: str) -> bool:
    """Whether every name that the apiserver makes from this `generateName` matches."""
    if not pattern.endswith("*"):
        return False
    return pattern[1:-1] in prefix if pattern.startswith("*") else prefix.startswith(pattern[:-1])
