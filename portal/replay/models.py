"""A replay that workers carry out, and the parts into which it is divided."""

from functools import cached_property

import orjson
from django.db import models
from django.db.models import Q, Sum
from django.utils import timezone

from admission.values import JsonObject
from portal.clusters.models import FIRST_ID, Cluster
from portal.jobs.models import Job
from portal.store.models import Revision


class Replay(models.Model):
    """`jobs.start_replay` makes one."""

    cluster = models.ForeignKey(
        Cluster, models.PROTECT, related_name="+", db_default=FIRST_ID, editable=False
    )
    """Whose requests it replays."""
    base = models.PositiveIntegerField("beside release")
    revisions = models.ManyToManyField(Revision, related_name="+")
    documents_json = models.TextField(blank=True)
    """In place of revisions, a whole release that is stored nowhere else. Emptied once there is a result."""
    since = models.DateTimeField(null=True)
    namespaces = models.JSONField(null=True)
    """The only ones that count, or None for the whole cluster."""
    live = models.BooleanField(default=False)
    existing = models.BooleanField(default=False)
    held = models.JSONField(default=dict)
    """See `holds.Unheld`."""
    last_call = models.UUIDField(null=True)
    """The newest that it read."""
    requested_by = models.CharField(max_length=253, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    job = models.ForeignKey(Job, models.PROTECT, null=True, related_name="+")
    """The one that divides it."""
    result_json = models.TextField(blank=True)
    """As text, because PostgreSQL's jsonb would reorder keys and refuse a NUL."""

    class Meta:
        default_permissions = ("view",)
        ordering = ("-id",)

    def __str__(self) -> str:
        return f"Replay {self.pk}"

    @cached_property
    def result(self) -> JsonObject | None:
        """What `gatehouse replay -o json` prints."""
        return orjson.loads(self.result_json) if self.result_json else None

    @cached_property
    def error(self) -> str:
        if self.result_json:
            return ""
        own = Job.objects.filter(Q(pk=self.job_id) | Q(pk__in=self.parts.values("job")))
        return own.filter(state=Job.State.FAILED).values_list("error", flat=True).first() or ""

    @property
    def state(self) -> Job.State:
        return Job.State.DONE if self.result_json else Job.State.FAILED if self.error else Job.State.RUNNING

    @property
    def percent(self) -> int:
        """Of the recorded calls. The number of existing objects is not known ahead."""
        if self.result_json:
            return 100
        sums = self.parts.filter(existing=False).aggregate(done=Sum("job__done"), size=Sum("size"))
        return min(99, 100 * (sums["done"] or 0) // (sums["size"] or 1))


class Part(models.Model):
    """The requests that began in a span of the log, or the existing objects. Removed when all are done."""

    replay = models.ForeignKey(Replay, models.CASCADE, related_name="parts")
    job = models.ForeignKey(Job, models.PROTECT, null=True, related_name="+")
    existing = models.BooleanField(default=False)
    first = models.UUIDField(null=True)
    last = models.UUIDField(null=True)
    size = models.PositiveIntegerField(default=0)
    done = models.BooleanField(default=False)
    found_json = models.TextField(default="{}")
    """A tally or, for existing objects, the last checkpoint."""

    class Meta:
        default_permissions = ()
        ordering = ("id",)
