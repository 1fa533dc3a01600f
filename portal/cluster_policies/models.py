"""What became of the cluster's policies, and how findings compare with Kyverno's. Only jobs write these."""

from django.db import models
from django.utils import timezone

from admission.documents.identity import Identity
from portal.clusters.models import ManyPerCluster, OnePerCluster


class Progress(OnePerCluster):
    """It exists while the cluster is followed."""

    seen = models.CharField(max_length=64, blank=True)
    """A digest of the cluster's documents at the last look."""
    changing_since = models.DateTimeField(null=True)
    handled = models.CharField(max_length=64, blank=True)
    """A digest of all that the last pass over the store depended on."""
    definitions = models.JSONField(default=dict)
    """By name, the uid of the CRD that the stored policies came through."""
    with_settings = models.JSONField(default=list)
    """The full names of the policies whose stored settings came from a PolicySettings in the cluster."""
    trouble = models.TextField(blank=True)
    seconds = models.FloatField(default=0)
    """How long it took to read the cluster."""
    looked_at = models.DateTimeField(null=True)
    occasion = models.CharField(max_length=64, blank=True, db_default="")
    """A digest of the store and the registration before the last look."""
    rests = models.BigIntegerField(default=0, db_default=0)
    """The watch's count before the last look."""
    unfinished = models.BooleanField(default=False, db_default=False)
    """Whether a status or a CRD is still to come."""

    class Meta:
        default_permissions = ()


class Watch(OnePerCluster):
    """What the schedulers hear of changes to the cluster's policies."""

    worked_at = models.DateTimeField(null=True)
    """When every kind was last known to be watched."""
    busy_since = models.DateTimeField(null=True)
    """Set while changes are arriving."""
    rests = models.BigIntegerField(default=0)
    """How often changes have come to rest."""

    class Meta:
        default_permissions = ()


class Preflight(OnePerCluster):
    """The last checklist for the cut-over."""

    checks = models.JSONField(default=list)
    release = models.PositiveIntegerField(default=0)
    made_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name = verbose_name_plural = "preflight"
        default_permissions = ("view",)


class ShadowClaim(OnePerCluster):
    """About the workers whose --shadow flag is in force."""

    started_at = models.DateTimeField()
    """When the newest of them started."""
    seen_at = models.DateTimeField()

    class Meta:
        default_permissions = ()


class Unready(ManyPerCluster):
    """Why a step that shadow mode or a hold keeps in audit would fail the checks of publishing."""

    document = models.TextField(blank=True)
    """The full name of the step's policy or chain."""
    message = models.TextField()

    class Meta:
        ordering = ("id",)
        indexes = (models.Index(fields=("cluster", "id"), name="following_unready_order"),)
        default_permissions = ()


class Applied(ManyPerCluster):
    """An object in the cluster, or one that has gone from there while its policy stays in force."""

    class State(models.TextChoices):
        PUBLISHED = "Published"
        INVALID = "Invalid"
        IGNORED = "Ignored"
        UNREADY = "FailsChecks", "Fails the checks, so stays in audit"
        WAITING = "Waiting"
        REJECTED = "Rejected"
        HELD = "Held", "Gone, but held in force"
        RELEASED = "Released", "Gone, and to be removed"

    group = models.CharField(max_length=253)
    kind = models.CharField(max_length=63)
    namespace = models.CharField(max_length=63, blank=True)
    name = models.CharField(max_length=253)
    state = models.CharField(max_length=16, choices=State)
    message = models.TextField(blank=True)
    release = models.PositiveIntegerField(null=True, help_text="The first that is known to hold it as it is.")

    class Meta:
        ordering = ("kind", "namespace", "name")
        verbose_name = "policy in the cluster"
        verbose_name_plural = "policies in the cluster"
        default_permissions = ("view",)
        constraints = (
            models.UniqueConstraint(
                fields=("cluster", "group", "kind", "namespace", "name"), name="one_applied"
            ),
        )

    def __str__(self) -> str:
        return str(self.identity)

    @property
    def identity(self) -> Identity:
        return Identity(self.group, self.kind, self.namespace, self.name)


class Comparison(OnePerCluster):
    """The last comparison. It counts results: one rule on one object."""

    release = models.PositiveIntegerField()
    agreed = models.PositiveIntegerField()
    differed = models.PositiveIntegerField()
    excluded = models.PositiveIntegerField()
    made_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()


class Difference(ManyPerCluster):
    policy = models.TextField()
    rule = models.TextField(blank=True)
    kind = models.TextField()
    namespace = models.TextField(blank=True)
    name = models.TextField()
    engine = models.CharField(max_length=32, default="Kyverno", db_default="Kyverno")
    kyverno = models.CharField("other engine", max_length=16, help_text="The result of `engine`.")
    gatehouse = models.CharField(max_length=16)
    message = models.TextField(blank=True, help_text="Gatehouse's. The other engine keeps its own.")

    class Meta:
        ordering = ("policy", "rule", "namespace", "kind", "name")
        indexes = (models.Index(fields=("cluster", "policy"), name="following_difference_policy"),)
        verbose_name = "shadow difference"
        verbose_name_plural = "shadow differences"
        default_permissions = ("view",)

    def __str__(self) -> str:
        return f"{self.policy} on {self.kind} {self.name}"
