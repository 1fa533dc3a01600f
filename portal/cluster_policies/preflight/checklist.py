"""One line of the checklist."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from admission.engine.reply import one_line

MOST_LISTED = 100


class Answer(NamedTuple):
    obstacles: Iterable[str] = ()
    """Each with its place, cause and fix."""
    note: str = ""
    """What was looked at, or what could not be."""
    is_known: bool = True


class Check(NamedTuple):
    name: str
    title: str
    state: Literal["ok", "failing", "unknown"]
    note: str
    obstacles: list[str]

    @classmethod
    def of(cls, name: str, title: str, answer: Answer) -> "Check":
        found = list(dict.fromkeys(map(one_line, answer.obstacles)))
        if len(found) > MOST_LISTED:
            found[MOST_LISTED:] = [f"and {len(found) - MOST_LISTED} more"]
        return cls(
            name, title, "failing" if found else "ok" if answer.is_known else "unknown", answer.note, found
        )
