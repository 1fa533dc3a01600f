"""The row behind every background job, and what is known of the clock."""

from datetime import timedelta

from django.db import models
from django.utils import timezone


class Job(models.Model):
    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    name = models.CharField(max_length=64)
    arguments = models.JSONField(default=dict)
    requested_by = models.CharField(max_length=253, blank=True)
    periodic = models.BooleanField(default=False)
    slow = models.BooleanField(default=False)
    """Slow jobs have a queue of their own, so that they never hold up the log or the registration."""
    state = models.CharField(max_length=16, choices=State, default=State.QUEUED)
    attempts = models.PositiveSmallIntegerField(default=0)
    done = models.PositiveBigIntegerField(default=0)
    total = models.PositiveBigIntegerField(null=True)
    checkpoint = models.JSONField(default=dict)
    """Where a later attempt goes on."""
    result = models.JSONField(default=dict)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    touched_at = models.DateTimeField(default=timezone.now)
    """When its message was last sent or, while it runs, when its worker was last seen."""
    finished_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ("-id",)
        indexes = (models.Index(fields=("state", "touched_at")), models.Index(fields=("name", "-id")))

    def __str__(self) -> str:
        return f"{self.name} #{self.pk}"


class Clock(models.Model):
    """One row, kept by the scheduler. See `clock`."""

    read_at = models.DateTimeField()
    """What the clock said at the last look."""
    expected = models.DateTimeField()
    """What it would have said, had it only ever run on while Gatehouse watched it."""
    differs_for = models.DurationField(default=timedelta)
    """How long the two have been apart."""
    jumped = models.BooleanField(default=False)
    """They are apart because the clock was set, and not just because Gatehouse was off."""


UNFINISHED = (Job.State.QUEUED, Job.State.RUNNING)
