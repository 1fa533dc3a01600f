"""A time that one wrong reading of the clock cannot move, for whatever is deleted by age.

`portal.scheduling.clock_watch` keeps it.
"""

from datetime import datetime, timedelta

from django.utils import timezone

from portal.jobs.models import Clock

TOLERANCE = timedelta(minutes=1)


def settled_now() -> datetime:
    """The clock's time, unless it is further ahead than the passing of time explains."""
    now, expected = timezone.now(), expected_now()
    return now if now - expected <= TOLERANCE else expected


def expected_now() -> datetime:
    return Clock.objects.values_list("expected", flat=True).first() or timezone.now()


def jump_text() -> str:
    """Empty unless the clock has jumped, and is not believed yet."""
    clock = Clock.objects.filter(jumped=True).first()
    return (
        f"{describe_jump(clock)} Nothing is removed early because of it. Check the time of the host."
        if clock
        else ""
    )


def describe_jump(clock: Clock) -> str:
    read, expected = (f"{time:%Y-%m-%d %H:%M} UTC" for time in (clock.read_at, clock.expected))
    return f"The clock has jumped: it reads {read}, where {expected} was expected."
