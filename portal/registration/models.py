"""The state of the registration, and the releases that the webhook's replicas hold."""

from django.db import models
from django.utils import timezone


class Registration(models.Model):
    """One row, rewritten by each run of the job."""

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

    class Meta:
        verbose_name_plural = "registration"

    def __str__(self) -> str:
        return str(self.State(self.state).label)


class Replica(models.Model):
    name = models.CharField(max_length=253, unique=True)
    release = models.PositiveIntegerField(help_text="The lowest that one of its workers holds.")
    seen_at = models.DateTimeField()

    class Meta:
        ordering = ("name",)

    def __str__(self) -> str:
        return self.name


class Monitor(models.Model):
    """One row, rewritten by each probe."""

    probed_at = models.DateTimeField(default=timezone.now)
    misses = models.PositiveIntegerField(default=0, help_text="Probes in a row that did not come back.")
    cause = models.TextField(blank=True)

    class Meta:
        verbose_name_plural = "monitor"

    def __str__(self) -> str:
        return "The webhook is not being called" if self.alarmed else "The webhook is being called"

    @property
    def alarmed(self) -> bool:
        """One probe may be lost to a restart, or to a registration that the apiserver has yet to notice."""
        return self.misses >= 2
