"""The state of the registration, and the releases that the webhook's replicas hold."""

from datetime import datetime, timedelta

from django.db import models
from django.utils import timezone

from portal.clusters.models import ManyPerCluster, OnePerCluster

REPORT_SECONDS = 5
SILENCE = timedelta(seconds=3 * REPORT_SECONDS)
"""Of a replica."""
STALE = timedelta(seconds=45)
"""What a worker saw longer ago than this says nothing about the present."""


def is_stale(time: datetime) -> bool:
    """A time in the future is a wrong clock's."""
    return abs(timezone.now() - time) > STALE


class Registration(OnePerCluster):
    """Rewritten by each run of the job."""

    class State(models.TextChoices):
        REGISTERED = "registered"
        WAITING = "waiting", "Waiting for the replicas"
        HELD = "held", "Unregistered"
        FAILED = "failed"

    state = models.CharField(max_length=16, choices=State)
    detail = models.TextField(blank=True)
    release = models.PositiveIntegerField(null=True, help_text="The release that the rules are for.")
    warnings = models.JSONField(default=list)
    checked_at = models.DateTimeField(default=timezone.now)
    changed_at = models.DateTimeField(null=True, help_text="When a configuration was last written.")
    intact_at = models.DateTimeField(null=True)
    """When the configurations were last seen in place, and sealed."""
    created_at = models.DateTimeField(null=True)
    """Of the newer configuration, as then seen. Another time means that it was deleted in between."""

    class Meta:
        verbose_name_plural = "registration"

    def __str__(self) -> str:
        return str(self.State(self.state).label)


class Replica(ManyPerCluster):
    name = models.CharField(max_length=253)
    release = models.PositiveIntegerField(help_text="The lowest that one of its workers holds.")
    seen_at = models.DateTimeField()
    reported_at = models.DateTimeField(null=True)
    """As `seen_at`, but never corrected, so that the replica can tell whether the database has gone back."""
    waiting = models.PositiveIntegerField("decisions not yet sent", default=0, db_default=0)
    waiting_since = models.DateTimeField(null=True)
    stopped = models.BooleanField(default=False, db_default=True)
    """It has sent everything and ended, so its silence means nothing. An earlier version would never say."""
    refused = models.PositiveIntegerField(null=True, blank=True)
    """A release that its agent is too old to compile."""
    refusal = models.TextField(blank=True, default="", db_default="")

    class Meta:
        ordering = ("name",)
        constraints = (models.UniqueConstraint(fields=("cluster", "name"), name="one_replica"),)

    def __str__(self) -> str:
        return self.name

    @property
    def is_silent(self) -> bool:
        return self.seen_at < timezone.now() - SILENCE

    @property
    def sent_until(self) -> datetime:
        """The database has all of its decisions before this time."""
        return min(self.waiting_since or self.seen_at, self.seen_at)


class Monitor(OnePerCluster):
    """Rewritten by each probe."""

    UNREACHED = (
        "The apiserver does not reach the webhook, so requests are refused or go unchecked, as their failure "
        "policy says. Check the webhook's pods, address, certificate and network policies; the apiserver's "
        "log has the cause."
    )

    probed_at = models.DateTimeField(default=timezone.now)
    misses = models.PositiveIntegerField(default=0, help_text="Probes in a row that did not come back.")
    cause = models.TextField(blank=True)
    answered_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "monitor"

    def __str__(self) -> str:
        return "Monitor"

    @property
    def is_unreached(self) -> bool:
        """Otherwise the last probe came back, or could not even be sent."""
        return self.cause == self.UNREACHED

    @property
    def alarmed(self) -> bool:
        """One probe may be lost to a restart, or to a registration that the apiserver has yet to notice."""
        return self.misses >= 2


class LostRelease(ManyPerCluster):
    """A release that was in force, and that the database does not have. See `lost_releases`."""

    class Outcome(models.TextChoices):
        IMPORTED = "imported"
        DISCARDED = "discarded"

    mark = models.CharField(max_length=100)
    number = models.PositiveIntegerField()
    published_at = models.DateTimeField(null=True)
    copy = models.BinaryField()
    """Empty while only the registration tells of the release."""
    found_at = models.DateTimeField(default=timezone.now)
    found_in = models.TextField()
    outcome = models.CharField(max_length=16, choices=Outcome, blank=True)

    class Meta:
        ordering = ("-number", "-id")
        constraints = (models.UniqueConstraint(fields=("cluster", "mark"), name="one_lost_release"),)

    def __str__(self) -> str:
        return f"Release {self.number}"
