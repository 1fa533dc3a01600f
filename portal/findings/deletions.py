"""Between scans, ask whether the objects that have findings still exist. Few deletions meet the webhook."""

import re
from collections.abc import Iterable, Iterator
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.api import Api, path_of
from admission.values import JsonObject
from portal.config import config
from portal.config.sections import FindingSettings
from portal.findings import lifecycle
from portal.findings.models import Finding, Subject
from portal.jobs.models import Job

JOB = "findings-deletions"
EVERY_SECONDS = 60
OBJECTS_AT_ONCE = 200
SETTLING = timedelta(seconds=35)
"""An admitted object may take this long to be stored."""


def check_period(settings: FindingSettings) -> float | None:
    wanted = settings.scan_every and config.connection.has_cluster
    return EVERY_SECONDS if wanted and _open_findings().exists() else None


def close_deleted() -> JsonObject:
    """Each run goes on where the last one ended."""
    last = Job.objects.filter(name=JOB, state=Job.State.DONE).values_list("result", flat=True).first() or {}
    now = timezone.now()
    flagged = _open_findings().filter(subject__gt=last.get("resume", "")).order_by("subject")
    ids = list(flagged.values_list("subject", flat=True).distinct()[:OBJECTS_AT_ONCE])
    settled = list(Subject.objects.filter(id__in=ids, seen_at__lt=now - SETTLING))
    with Api(config.connection) as api:
        gone = list(_gone(api, settled))
    lifecycle.mark_deleted(Subject.objects.filter(id__in=gone), now)
    return {"deleted": len(gone), "resume": ids[-1] if len(ids) == OBJECTS_AT_ONCE else ""}


def _open_findings() -> QuerySet[Finding]:
    return Finding.objects.filter(closed_at=None)


def _gone(api: Api, subjects: Iterable[Subject]) -> Iterator[str]:
    """By a list of one name, which needs no right that a scan lacks."""
    failing = set()
    for subject in subjects:
        kind = f"{subject.group}/{subject.version}".removeprefix("/"), subject.resource
        if kind in failing:
            continue
        selector = "metadata.name=" + re.sub(r"[\\,=]", r"\\\g<0>", subject.name)
        try:
            page = api.page(path_of(*kind, subject.namespace), Deadline(), {"fieldSelector": selector})
        except LookupFailed:
            failing.add(kind)  # a scan says what cannot be listed, and notices a kind that has gone
        else:
            if not page.objects:
                yield subject.id
