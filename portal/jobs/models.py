"""Background jobs, their schedules and their queues, and what is known of the clock."""

from datetime import timedelta

from django.db import models
from django.utils import timezone

from portal.clusters.models import FIRST_ID, Cluster


class Job(models.Model):
    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    cluster = models.ForeignKey(
        Cluster, models.PROTECT, related_name="+", db_index=False, db_default=FIRST_ID
    )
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
        indexes = (
            models.Index(fields=("cluster", "name", "-id")),
            models.Index(fields=("state", "touched_at")),  # one scheduler looks after all clusters
        )

    def __str__(self) -> str:
        return f"{self.name} #{self.pk}"


class JobSchedule(models.Model):
    """When a job that starts by itself is next due in one cluster, and what its runs pass on."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    name = models.CharField(max_length=64)
    due_at = models.DateTimeField(null=True)
    """None while the job is off, has no work or is under way."""
    looked_at = models.DateTimeField(null=True)
    """When the scheduler last worked that out."""
    wakes = models.PositiveIntegerField(default=0)
    """How often it has been asked to do so again. A flag could lose a request made during a look."""
    last_run_at = models.DateTimeField(null=True)
    """When the last run that has ended was queued, by the scheduler or by anyone else."""
    failed = models.BooleanField(default=False)
    state = models.JSONField(default=dict)
    """See `Attempt.state`."""

    class Meta:
        default_permissions = ()
        constraints = (models.UniqueConstraint(fields=("cluster", "name"), name="one_schedule_a_job"),)


class QueueItem(models.Model):
    """A row of a `queues.Queue`. Give its table an index that starts with the cluster."""

    cluster = models.ForeignKey(
        Cluster, models.CASCADE, related_name="+", db_index=False, db_default=FIRST_ID
    )
    """The default lets workers of the last version go on storing decisions during an upgrade."""

    class Meta:
        abstract = True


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
