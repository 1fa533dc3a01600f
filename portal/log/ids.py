"""A decision's id begins with its time, so the primary key also serves every search by time."""

from datetime import UTC, datetime, timedelta
from uuid import UUID

_EPOCH = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)
_RANDOM_BITS = 80


def from_milliseconds(milliseconds: int) -> datetime:
    return _EPOCH + milliseconds * _MILLISECOND


def to_milliseconds(time: datetime) -> int:
    return (time - _EPOCH) // _MILLISECOND


def time_of(decision_id: UUID) -> datetime:
    return from_milliseconds(decision_id.int >> _RANDOM_BITS)


def first_id_at(time: datetime) -> UUID:
    return UUID(int=max(0, to_milliseconds(time)) << _RANDOM_BITS)
