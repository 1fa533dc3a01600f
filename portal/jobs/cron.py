"""The times that a cron line names, in the time zone of the time that is given."""

from datetime import datetime, timedelta

from cronsim import CronSim


def next_time(line: str, after: datetime) -> datetime:
    return next(CronSim(line, after))


def last_time(line: str, until: datetime) -> datetime:
    """It may be `until` itself."""
    return next(CronSim(line, until + timedelta(seconds=1), reverse=True))
