"""Findings and what leads to them. Only `lifecycle` and `checked_rules` write the first three tables."""

from typing import Any, ClassVar

from django.db import models
from django.db.models import Q
from django.utils import timezone

from portal.clusters.models import FIRST_ID, Cluster
from portal.jobs.models import Job, QueueItem
from portal.jobs.queues import Queue

SCAN_JOB = "scan"
DELETIONS_JOB = "findings-deletions"
REMOVED_RULES_JOB = "findings-removed-rules"
UNRATED = "unrated"


class Check(models.Model):
    """A validating rule of some release that a cluster has enforced."""

    cluster = models.ForeignKey(
        Cluster, models.PROTECT, related_name="+", db_index=False, db_default=FIRST_ID
    )
    step = models.TextField()
    policy = models.TextField(blank=True)
    """Its full name. Empty for a plugin."""
    rule = models.TextField(blank=True)
    severity = models.CharField(max_length=16)
    annotations = models.JSONField(default=dict)
    """Those of the policy that a PolicyReport shows."""
    active = models.BooleanField()
    """Whether the live release has it."""
    scanned = models.BooleanField()

    class Meta:
        default_permissions = ()
        indexes = (models.Index(fields=("cluster", "active")),)

    def __str__(self) -> str:
        return f"{self.step}/{self.rule}" if self.rule else self.step

    @property
    def key(self) -> tuple[str, str, str]:
        return self.step, self.policy, self.rule


class Subject(models.Model):
    """An object that some rule has judged. Nothing of its content is kept."""

    id = models.CharField(primary_key=True, max_length=64)
    """See `Sighting.subject_id`."""
    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="+", db_index=False)
    """No default: during an upgrade, an older worker would store the object under a second id."""
    group = models.TextField(blank=True)
    version = models.TextField()
    resource = models.TextField()
    kind = models.TextField()
    namespace = models.TextField(blank=True)
    name = models.TextField()
    uid = models.TextField(blank=True)
    passed = models.TextField(blank=True)
    """The ids of the checks that it passes. A row for each would be most of the database."""
    gone = models.BooleanField(default=False)
    """The row stays for a while, so that a decision that is stored late does not bring the object back."""
    admitted_at = models.DateTimeField(null=True)
    scanned_at = models.DateTimeField(null=True)
    seen_at = models.DateTimeField()
    """The later of the two."""

    class Meta:
        default_permissions = ()
        indexes = (models.Index(fields=("cluster", "namespace")),)

    def __str__(self) -> str:
        return f"{self.kind} {'/'.join(filter(None, (self.namespace, self.name)))}"


def check_ids(passed: str) -> set[int]:
    return set(map(int, passed.split()))


class Finding(models.Model):
    """One rule against one object, from when it first failed until it closed. A relapse is a new row."""

    class Closed(models.TextChoices):
        FIXED = "fixed"
        DELETED = "deleted", "The object was deleted"
        EXCEPTED = "excepted", "An exception covers it"
        UNMATCHED = "unmatched", "The rule no longer applies"
        RULE_GONE = "rule_gone", "The rule was removed or is off"

    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="+", db_index=False)
    subject = models.ForeignKey(Subject, models.DO_NOTHING, related_name="findings", verbose_name="object")
    rule = models.ForeignKey(Check, models.PROTECT, related_name="findings")
    result = models.CharField(max_length=8, choices=[("fail", "fail"), ("error", "error")])
    mode = models.CharField(max_length=16)
    message = models.TextField(blank=True)
    violations = models.TextField(blank=True, default="", db_default="")
    """Where the message joins several, each on a line of its own."""
    release = models.IntegerField()
    decision = models.UUIDField(null=True)
    """The admission in which it was last seen, unless a scan has seen it since."""
    first_seen = models.DateTimeField()
    last_seen = models.DateTimeField()
    closed_at = models.DateTimeField(null=True)
    closed_as = models.CharField(max_length=16, choices=Closed, blank=True)

    class Meta:
        default_permissions = ("view",)
        indexes = (models.Index(fields=("cluster", "closed_at")),)
        constraints = (
            models.UniqueConstraint(fields=("subject", "rule"), condition=Q(closed_at=None), name="one_open"),
        )

    def __str__(self) -> str:
        return f"{self.rule} on {self.subject}"


class WriterLock(models.Model):
    """Those who write a cluster's findings take turns on its row."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="+")

    class Meta:
        default_permissions = ()


class LastScan(models.Model):
    """The newest scan of a cluster that came to its end."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="+")
    finished_at = models.DateTimeField()
    result = models.JSONField()
    """A `scanning.Position`."""

    class Meta:
        default_permissions = ()


class Backlog(QueueItem):
    """A batch of stored decisions that has not been looked through."""

    decisions = models.TextField()

    class Meta:
        default_permissions = ()
        indexes = (models.Index(fields=("cluster", "id")),)


class Deferred(QueueItem):
    """A decision with audit rules that have yet to run."""

    decision = models.UUIDField(primary_key=True)
    attempts = models.PositiveSmallIntegerField(default=0)

    class Meta:
        default_permissions = ()
        indexes = (models.Index(fields=("cluster", "decision")),)


class Notice(QueueItem):
    """An Event to send or, once sent, to count up."""

    key = models.CharField(max_length=32)
    namespace = models.TextField()
    event = models.TextField()
    fallback = models.TextField(blank=True, default="")
    """What makes the Event for the object's owner, should the object not exist."""
    repeats = models.BigIntegerField(default=0)
    repeats_sent = models.BigIntegerField(default=0)
    seen_at = models.DateTimeField(default=timezone.now)
    sent_at = models.DateTimeField(null=True)
    postponed_until = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()
        indexes = (models.Index(fields=("cluster", "sent_at")),)
        constraints = (models.UniqueConstraint(fields=("cluster", "key"), name="one_notice_an_event"),)


BACKLOG = Queue(Backlog, "findings")
DEFERRED = Queue(Deferred, "audit")
NOTICES = Queue(Notice, "events")
"""Its items stay once they are sent, and leave at a fixed rate, so `events` says which are due."""


class _Scans(models.Manager[Any]):
    def get_queryset(self) -> models.QuerySet[Any]:
        return super().get_queryset().filter(name=SCAN_JOB)


class Scan(Job):
    """Its `checkpoint` and `result` are a `scanning.Position`."""

    objects: ClassVar[models.Manager["Scan"]] = _Scans()

    class Meta:
        proxy = True
        default_permissions = ("view", "add")
