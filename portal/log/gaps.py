"""Note a hole in the record."""

from datetime import datetime, timedelta

from portal.log.models import Gap

JOINED_WITHIN = timedelta(minutes=1)


def note_gap(reason: str, source: str, first: datetime, last: datetime, allowed: int, denied: int) -> None:
    """Call under the lock of `Usage`. A shortage is reported each second, and is one gap to a reader."""
    near = Gap.objects.filter(last__gte=first - JOINED_WITHIN, first__lte=last + JOINED_WITHIN)
    gap = near.filter(reason=reason, source=source).first()
    gap = gap or Gap(reason=reason, source=source, first=first, last=last, allowed=0, denied=0)
    gap.first, gap.last = min(gap.first, first), max(gap.last, last)
    gap.allowed += allowed
    gap.denied += denied
    gap.save()
