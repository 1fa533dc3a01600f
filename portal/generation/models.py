"""What is left to do, and what was made. No row holds a generated object's contents."""

from django.db import models
from django.utils import timezone

from admission.engine.generation.plan import Place
from portal.clusters.models import FIRST_ID, Cluster
from portal.jobs.models import QueueItem
from portal.jobs.queues import Queue


class Generator(models.Model):
    """A rule that acts after the reply. It outlives its rule until that rule's objects are dealt with."""

    cluster = models.ForeignKey(
        Cluster, models.PROTECT, related_name="+", db_index=False, db_default=FIRST_ID
    )
    policy = models.TextField()
    rule = models.TextField(blank=True)
    digest = models.CharField(max_length=32)
    """Of the policy, and of its step's modes and scope."""
    synchronize = models.BooleanField()
    cleans_up = models.BooleanField()
    """Whether its objects go when it does."""
    removed = models.BooleanField(default=False)
    since = models.DateTimeField()
    """Triggers from before this are dealt with, or are not its business."""
    swept = models.BooleanField(default=False)
    """Whether a reconcile has been tried since it changed."""
    owes_existing = models.BooleanField()
    owes_adoption = models.BooleanField()

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=("cluster", "policy", "rule"), name="one_generator_a_rule"),
        )

    def __str__(self) -> str:
        return f"{self.policy}/{self.rule}".removesuffix("/")

    @property
    def key(self) -> tuple[str, str]:
        return self.policy, self.rule


class Placed(models.Model):
    address = models.JSONField()
    uid = models.CharField(max_length=64, blank=True)
    version = models.CharField(max_length=32, blank=True)
    """`versions.version_of` the object, when a worker last dealt with it."""

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return str(self.place)

    @property
    def place(self) -> Place:
        return Place(*self.address)


class Made(Placed):
    """A place that a policy fills. Without a `uid`, it has not filled it yet."""

    cluster = models.ForeignKey(
        Cluster, models.PROTECT, related_name="+", db_index=False, db_default=FIRST_ID
    )
    key = models.CharField(max_length=32)
    policy = models.TextField()
    confined = models.BooleanField()
    """Whether that policy is namespaced."""
    owned = models.BooleanField(default=False)
    """Whether Gatehouse made or adopted the object with this uid. Nothing else is ever deleted."""
    receipt = models.CharField(max_length=32, blank=True)
    """Stored before the object is created with it, for a worker that dies before it learns the uid."""
    content = models.CharField(max_length=32, blank=True)
    """A digest of what was written, unless that may hold a secret."""
    metadata_keys = models.JSONField(default=dict)
    """The labels and annotations that the policy set. Other people's are left in place."""
    source = models.JSONField(null=True)
    depth = models.PositiveSmallIntegerField(default=0)
    """How many generated objects lead up to it, as triggers."""

    class Meta:
        indexes = (models.Index(fields=("cluster", "uid")),)
        constraints = (models.UniqueConstraint(fields=("cluster", "key"), name="one_row_a_place"),)


class Link(Placed):
    """A trigger that a rule has acted on. Its cluster is its generator's."""

    generator = models.ForeignKey(Generator, models.CASCADE, related_name="links")
    request = models.JSONField()
    """The part of the request that cannot be read back from the cluster, redacted."""
    digest = models.CharField(max_length=32, blank=True)
    evaluated_at = models.DateTimeField(null=True)
    sources = models.JSONField(default=list)
    """Each lookup, with the version of its answer."""
    noticed = models.CharField(max_length=32, blank=True)
    """The last difference that was queued, so that one which cannot be mended is not queued for ever."""
    made = models.ManyToManyField(Made, related_name="links")

    class Meta:
        constraints = (models.UniqueConstraint(fields=("generator", "uid"), name="one_link_a_trigger"),)


class Work(QueueItem):
    """One thing to do. The row goes once it is done."""

    kind = models.CharField(max_length=32)
    data = models.JSONField()
    generator = models.ForeignKey(Generator, models.CASCADE, null=True)
    trigger_uid = models.CharField(max_length=64, blank=True)
    step = models.TextField()
    namespace = models.TextField(blank=True)
    subject = models.TextField("trigger")
    bulk = models.BooleanField(default=False)
    """Work for requests goes ahead of it."""
    attempts = models.PositiveSmallIntegerField(default=0)
    error = models.TextField(blank=True)
    own_error = models.TextField(blank=True, db_default="")
    """The part of it that names nothing outside the trigger's namespace."""
    created_at = models.DateTimeField("queued", default=timezone.now)
    due_at = models.DateTimeField("next attempt", null=True, default=timezone.now)
    """None once it has been given up."""

    class Meta:
        verbose_name = "failed write"
        indexes = (
            models.Index(fields=("cluster", "bulk", "due_at")),
            models.Index(fields=("cluster", "trigger_uid")),
        )

    def __str__(self) -> str:
        return f"{self.step} for {self.subject}"


WORK = Queue(Work, "generate", order=("bulk", "due_at", "id"), due_field="due_at")
