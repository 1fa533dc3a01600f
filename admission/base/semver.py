"""Semantic versions, for JMESPath and CEL."""

import re
from typing import TypeAlias

# Ordered as tuples are: the three numbers, 1 for a release or 0 for a pre-release, then its parts.
Version: TypeAlias = tuple[int, int, int, int, tuple[tuple[int, int, str], ...]]

NUMBER = r"(0|[1-9][0-9]{0,18})"
_PARTS = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_VERSION = re.compile(rf"{NUMBER}\.{NUMBER}\.{NUMBER}(?:-({_PARTS}))?(?:\+{_PARTS})?")


def try_version(text: str) -> Version | None:
    """None for anything but a full version: no leading `v`, and all three numbers."""
    match = _VERSION.fullmatch(text)
    if match is None:
        return None
    parts = match[4].split(".") if match[4] else []
    if any(part.isdigit() and not re.fullmatch(NUMBER, part) for part in parts):
        return None
    ranks = tuple((0, int(part), "") if part.isdigit() else (1, 0, part) for part in parts)
    return int(match[1]), int(match[2]), int(match[3]), 0 if parts else 1, ranks
