"""A policy's `schedule`: a cron line of five fields, in UTC."""

from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

_NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_ANY_TIME = datetime(2025, 1, 1, tzinfo=UTC)
_FIX = "write five fields, such as '0 3 * * *' for 03:00 UTC each day"


def check_schedule(text: str) -> str:
    """Raises ValueError, as a model's validator should."""
    if "TZ=" in text:
        raise ValueError(f"a time zone is not supported; {_FIX}")
    if len(_fields(text)) != 5:
        raise ValueError(f"{text[:80]!r} is not a cron line; {_FIX}")
    try:
        next_time(text, _ANY_TIME)
    except CronSimError as error:
        raise ValueError(f"{text[:80]!r} has a {str(error).lower()}; {_FIX}") from None
    except StopIteration:
        raise ValueError(f"the time {text[:80]!r} never comes; {_FIX}") from None
    return text.strip()


def next_time(text: str, after: datetime) -> datetime:
    return next(CronSim(" ".join(_fields(text)), after.astimezone(UTC)))


def _fields(text: str) -> list[str]:
    return _NAMED.get(text.strip(), text).replace("?", "*").split()
