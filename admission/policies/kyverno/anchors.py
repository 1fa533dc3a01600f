"""Anchors: the marks around a key, as in `=(hostPath)`, that say how a pattern or patch treats it."""

from enum import Enum

from admission.base.caching import cache_short


class Anchor(Enum):
    """Each value is the text ahead of the opening parenthesis."""

    CONDITIONAL = ""
    GLOBAL = "<"
    EQUALITY = "="
    EXISTENCE = "^"
    NEGATION = "X"
    ADD_IF_ABSENT = "+"


_BY_MARK = {anchor.value: anchor for anchor in Anchor}


@cache_short(maxsize=4096)
def parse_key(key: str) -> tuple[Anchor | None, str]:
    """A key's anchor and the field that it names: `X(hostPath)` gives (NEGATION, "hostPath")."""
    mark, _, rest = key.strip().partition("(")
    if mark in _BY_MARK and len(rest) > 1 and rest.endswith(")"):
        return _BY_MARK[mark], rest[:-1]
    return None, key
