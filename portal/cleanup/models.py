"""When each deleting policy runs, and what it has deleted or would delete."""

from django.db import models
from django.utils import timezone

from portal.clusters.models import ManyPerCluster, OnePerCluster

JOB = "cleanup"
EXPIRY_JOB = "cleanup-ttl"
PREVIEW_JOB = "cleanup-preview"


class Cleanup(ManyPerCluster):
    """A deleting policy of the live release, or the label by which objects expire, with its last run."""

    policy = models.TextField()
    """Its full name."""
    namespace = models.CharField(max_length=63, blank=True)
    by_label = models.BooleanField(default=False)
    digest = models.CharField(max_length=64)
    """Of all that decides what it deletes."""
    schedule = models.CharField(max_length=200)
    since = models.DateTimeField()
    """Its last run or change. Only a time of the schedule after this one counts."""
    due_at = models.DateTimeField("next run")
    is_listed = models.BooleanField(default=False)
    """False from a change until a first run, which only lists, has ended."""
    progress = models.JSONField(default=dict)
    """Of a run that has not ended."""
    waits = models.BooleanField("waits for consent", default=False)
    """See `Upgrade`."""
    allowed_by = models.CharField(max_length=253, blank=True)
    ran_at = models.DateTimeField("last run", null=True)
    deleted = models.PositiveIntegerField(default=0)
    would_delete = models.PositiveIntegerField(default=0)
    failed = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)

    class Meta:
        ordering = ("policy",)
        verbose_name = "cleanup schedule"
        default_permissions = ("view",)
        constraints = (models.UniqueConstraint(fields=("cluster", "policy"), name="one_cleanup"),)

    def __str__(self) -> str:
        return self.policy


class Deletion(ManyPerCluster):
    """What was deleted stays on record. The other rows are those of each policy's last run."""

    class State(models.TextChoices):
        DELETED = "deleted"
        REQUESTED = "requested", "Requested, with no answer yet"
        WOULD_DELETE = "would-delete", "Would be deleted"
        FAILED = "failed"

    at = models.DateTimeField("time", default=timezone.now)
    state = models.CharField(max_length=16, choices=State)
    policy = models.TextField()
    release = models.PositiveIntegerField()
    run = models.CharField(max_length=32)
    api_version = models.CharField("API version", max_length=320)
    resource = models.CharField(max_length=63)
    kind = models.CharField(max_length=63)
    namespace = models.CharField(max_length=63, blank=True)
    name = models.TextField()
    uid = models.CharField(max_length=64)
    resource_version = models.CharField(max_length=64)
    detail = models.TextField(blank=True)
    is_local = models.BooleanField(default=False)
    """Whether the policy reads nothing outside the object's namespace."""

    class Meta:
        ordering = ("-id",)
        default_permissions = ("view",)
        indexes = (
            models.Index(fields=("cluster", "id"), name="cleanup_deletion_order"),
            models.Index(fields=("cluster", "state", "policy"), name="cleanup_deletion_state"),
        )

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"

    @property
    def own_detail(self) -> str:
        """For those who see only the object's namespace."""
        if self.is_local or self.state != self.State.FAILED:
            return self.detail
        return "The details may concern other namespaces, and are shown to users who see the whole cluster."


class Upgrade(OnePerCluster):
    """The cluster was followed by a Gatehouse that deleted nothing, until this time.

    Its older deleting policies may have lain there unused, so they wait for an administrator's consent.
    """

    at = models.DateTimeField()

    class Meta:
        default_permissions = ()
