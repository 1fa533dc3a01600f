"""Findings and what leads to them. Only `lifecycle` and `checked_rules` write the first three tables."""

from typing import Any, ClassVar

from django.db import models
from django.db.models import Q
from django.utils import timezone

from portal.jobs.models import Job

SCAN_JOB = "scan"
UNRATED = "unrated"


class Check(models.Model):
    """A validating rule of some release."""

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

    def __str__(self) -> str:
        return f"{self.step}/{self.rule}" if self.rule else self.step

    @property
    def key(self) -> tuple[str, str, str]:
        return self.step, self.policy, self.rule


class Subject(models.Model):
    """An object that some rule has judged. Nothing of its content is kept."""

    id = models.CharField(primary_key=True, max_length=32)
    group = models.TextField(blank=True)
    version = models.TextField()
    resource = models.TextField()
    kind = models.TextField()
    namespace = models.TextField(blank=True, db_index=True)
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

    subject = models.ForeignKey(Subject, models.DO_NOTHING, related_name="findings", verbose_name="object")
    rule = models.ForeignKey(Check, models.PROTECT, related_name="findings")
    result = models.CharField(max_length=8, choices=[("fail", "fail"), ("error", "error")])
    mode = models.CharField(max_length=16)
    message = models.TextField(blank=True)
    release = models.IntegerField()
    decision = models.UUIDField(null=True)
    """The admission in which it was last seen, unless a scan has seen it since."""
    first_seen = models.DateTimeField()
    last_seen = models.DateTimeField()
    closed_at = models.DateTimeField(null=True, db_index=True)
    closed_as = models.CharField(max_length=16, choices=Closed, blank=True)

    class Meta:
        default_permissions = ("view",)
        constraints = (
            models.UniqueConstraint(fields=("subject", "rule"), condition=Q(closed_at=None), name="one_open"),
        )

    def __str__(self) -> str:
        return f"{self.rule} on {self.subject}"


class Backlog(models.Model):
    """A batch of stored decisions that has not been looked through."""

    decisions = models.TextField()

    class Meta:
        default_permissions = ()


class Deferred(models.Model):
    """A decision with audit rules that have yet to run."""

    decision = models.UUIDField(primary_key=True)
    attempts = models.PositiveSmallIntegerField(default=0)

    class Meta:
        default_permissions = ()


class Notice(models.Model):
    """An Event to send or, once sent, to count up."""

    key = models.CharField(max_length=32, unique=True)
    namespace = models.TextField()
    event = models.TextField()
    fallback = models.TextField(blank=True, default="")
    """What makes the Event for the object's owner, should the object not exist."""
    repeats = models.BigIntegerField(default=0)
    repeats_sent = models.BigIntegerField(default=0)
    seen_at = models.DateTimeField(default=timezone.now)
    sent_at = models.DateTimeField(null=True, db_index=True)
    postponed_until = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()


class _Scans(models.Manager[Any]):
    def get_queryset(self) -> models.QuerySet[Any]:
        return super().get_queryset().filter(name=SCAN_JOB)


class Scan(Job):
    """Its `checkpoint` and `result` are a `scanning.Position`."""

    objects: ClassVar[models.Manager["Scan"]] = _Scans()

    class Meta:
        proxy = True
        default_permissions = ("view", "add")
