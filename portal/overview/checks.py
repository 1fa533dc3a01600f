"""What a check of health gives."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class State(StrEnum):
    OK = "ok"
    FAILING = "failing"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Check:
    name: str
    """For programs. It does not change."""
    title: str
    page: str
    """The name of the route that tells more."""
    state: State
    message: str
    checked_at: datetime | None
    """When the state was last seen to be so or, if it is unknown, when anything was last seen."""
    remark: bool = False
    """It is ok, but people should know the message."""
    overrules: bool = False
    """The release does not act as its documents say."""


def when(time: datetime) -> str:
    return f"{time:%d %b %H:%M:%S} UTC"
