"""The work that has failed, and a person's request to try it again."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from portal.generation.models import WORK, Work
from portal.jobs.schedules import wake
from portal.people.access import Access
from portal.people.changes import record


def failed(rows: QuerySet[Work]) -> QuerySet[Work]:
    return rows.exclude(error="")


@transaction.atomic
def queue_again(by: Access, rows: QuerySet[Work]) -> int:
    for work in rows:
        record(by, "retried", "failed write", work, {"attempts": work.attempts}, {"attempts": 0})
    wake(None, WORK.job)
    return rows.update(attempts=0, due_at=timezone.now())
