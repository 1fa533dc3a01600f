"""The state of the registration, and the releases that the webhook's replicas hold."""

from django.db import models
from django.utils import timezone

from portal.clusters.models import ManyPerCluster, OnePerCluster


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

    class Meta:
        ordering = ("name",)
        constraints = (models.UniqueConstraint(fields=("cluster", "name"), name="one_replica"),)

    def __str__(self) -> str:
        return self.name


class Monitor(OnePerCluster):
    """Rewritten by each probe."""

    probed_at = models.DateTimeField(default=timezone.now)
    misses = models.PositiveIntegerField(default=0, help_text="Probes in a row that did not come back.")
    cause = models.TextField(blank=True)
    answered_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "monitor"

    def __str__(self) -> str:
        return "The webhook is not being called" if self.alarmed else "The webhook is being called"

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
