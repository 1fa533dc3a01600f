"""Drafts, their immutable revisions, and releases. The services beside this file do all the writing."""

import secrets
from typing import Any, ClassVar

import orjson
from django.db import models
from django.utils import timezone

from admission.documents.document import Document
from admission.documents.identity import Identity
from admission.documents.kinds import Role
from admission.rule import FailurePolicy, Mode
from portal.clusters.models import Cluster, ManyPerCluster, OnePerCluster, WithHolds
from portal.people.models import SOURCE_LENGTH

APPLIED = "cluster"
"""The source of what is applied by kubectl."""
MODES = [(mode.value, mode.value) for mode in Mode]
FAILURE_POLICIES = [(policy.value, policy.value) for policy in FailurePolicy]


class Immutable(models.Model):
    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise TypeError(f"{self} is immutable")
        super().save(*args, **kwargs)


def new_installation_id() -> str:
    return secrets.token_hex(5)


class Installation(models.Model):
    """What all clusters share, in one row. Writers lock it, so that saves and publishes take turns."""

    key = models.CharField(max_length=32, default=new_installation_id)
    approval_required = models.BooleanField(default=False)
    soak_seconds = models.PositiveIntegerField(null=True, default=1800, db_default=1800)
    """For each stage of a roll-out. None is until someone promotes."""


class ServerFlags(OnePerCluster):
    """Those of the last server that started for the cluster, for commands that are not told them."""

    has_connection = models.BooleanField(default=False)
    """Whether it was given a way to the apiserver."""
    allowed_hosts = models.JSONField(default=list)
    exclusions = models.JSONField(null=True)
    recorded_kinds = models.JSONField(default=list)
    skip_rules = models.JSONField(default=list)

    class Meta:
        default_permissions = ()


class Entry(models.Model):
    """A named document, whose latest revision is its draft. It outlives its removal, for the history."""

    role = models.CharField(max_length=16, choices=[(role.value, role.value) for role in Role])
    group = models.CharField(max_length=253)
    kind = models.CharField(max_length=63)
    namespace = models.CharField(max_length=63, blank=True)
    name = models.CharField(max_length=253)
    draft = models.ForeignKey("Revision", models.PROTECT, null=True, related_name="+")
    source = models.CharField(max_length=SOURCE_LENGTH, blank=True)
    """What manages it, such as a Git repository. Nothing else may then write it."""
    waiting = models.ForeignKey("Revision", models.PROTECT, null=True, related_name="+")
    """What an import would have published, had the release not been pinned."""
    cluster = models.ForeignKey(Cluster, models.PROTECT, null=True, related_name="+", editable=False)
    """The one whose own document it is, as by kubectl. None for a shared one."""

    class Meta:
        ordering = ("name", "namespace", "kind", "group")
        constraints = (
            models.UniqueConstraint(
                fields=("group", "kind", "namespace", "name"),
                condition=models.Q(cluster=None),
                name="one_shared_entry",
            ),
            models.UniqueConstraint(
                fields=("cluster", "group", "kind", "namespace", "name"), name="one_entry_of_a_cluster"
            ),
        )
        verbose_name_plural = "entries"

    def __str__(self) -> str:
        return str(self.identity)

    @property
    def identity(self) -> Identity:
        return Identity(self.group, self.kind, self.namespace, self.name)


class Revision(Immutable):
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="revisions")
    number = models.PositiveIntegerField()
    text = models.TextField(blank=True)
    body = models.TextField(blank=True)
    """JSON, kept as text because PostgreSQL's jsonb would reorder keys. Empty for a removal."""
    settings = models.JSONField(default=dict)
    """The modes, clusters and failure policy that are stored beside a policy, as in a PolicySettings spec."""
    author = models.CharField(max_length=253, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("-id",)
        constraints = (models.UniqueConstraint(fields=("entry", "number"), name="one_revision"),)

    def __str__(self) -> str:
        return f"{self.entry}, revision {self.number}"

    @property
    def removed(self) -> bool:
        return not self.body

    def document(self) -> Document:
        return Document(orjson.loads(self.body), origin=self.text)


class _Present(models.Manager[Any]):
    """The entries of some roles that have not been removed."""

    def __init__(self, *roles: Role) -> None:
        super().__init__()
        self.roles = roles

    def get_queryset(self) -> models.QuerySet[Any]:
        return (
            super().get_queryset().filter(role__in=self.roles).exclude(draft__body="").select_related("draft")
        )


class Policy(Entry):
    ROLES = (Role.POLICY, Role.COMPANION)

    objects: ClassVar[models.Manager["Policy"]] = _Present(*ROLES)

    class Meta:
        proxy = True
        verbose_name_plural = "policies"


class ExceptionEntry(Entry):
    ROLES = (Role.EXCEPTION,)

    objects: ClassVar[models.Manager["ExceptionEntry"]] = _Present(*ROLES)

    class Meta:
        proxy = True
        verbose_name = "exception"


class Chain(Entry):
    ROLES = (Role.CHAIN,)

    objects: ClassVar[models.Manager["Chain"]] = _Present(*ROLES)

    class Meta:
        proxy = True


class Step(models.Model):
    """A step of a chain's draft. The rows are rewritten with each revision of the chain."""

    chain = models.ForeignKey(Chain, models.CASCADE, related_name="steps")
    position = models.PositiveIntegerField()
    plugin = models.CharField(max_length=253, blank=True)
    policy = models.CharField(max_length=700, blank=True)
    name = models.CharField(max_length=253, blank=True)
    config = models.TextField(blank=True)
    mode = models.CharField(max_length=16, blank=True, choices=MODES)
    namespace_modes = models.TextField(blank=True)
    failure_policy = models.CharField(max_length=16, blank=True, choices=FAILURE_POLICIES)

    class Meta:
        ordering = ("chain_id", "position")

    def __str__(self) -> str:
        return self.name or self.plugin or self.policy


class Release(Immutable, WithHolds):
    """Its number tells how steps acted, wherever it was in force.

    So a cluster that has holds or documents of its own, or that some document does not select, enforces a
    release that is made from the shared one.
    """

    class Route(models.TextChoices):
        DIRECT = "direct", "Published"
        APPROVED = "approved", "Approved by a second person"
        REVIEWED = "reviewed", "From a source that is reviewed elsewhere"
        EMERGENCY = "emergency", "Imported on the server"
        ROLLBACK = "rollback", "Rollback"
        HOLD = "hold", "Emergency hold"
        RESUMED = "resumed", "End of an emergency hold"
        SELECTED = "selected", "A shared release, as some clusters enforce it"

    number = models.PositiveIntegerField(primary_key=True)
    author = models.CharField(max_length=253, blank=True)
    note = models.CharField(max_length=500, blank=True)
    approver = models.CharField(max_length=253, blank=True)
    route = models.CharField(max_length=16, choices=Route, default=Route.DIRECT)
    restores = models.PositiveIntegerField(null=True)
    """For a rollback, the release whose contents it has. 0 is the empty one."""
    created_at = models.DateTimeField(default=timezone.now)
    shared = models.PositiveIntegerField(null=True)
    """The release that it is made from. None if drafts are published on top of it.

    An older release with an urgent change, for the stages that a roll-out has yet to reach, names itself.
    """
    cluster = models.ForeignKey(Cluster, models.PROTECT, null=True, related_name="+", editable=False)
    """The only one that it is for."""
    base = models.PositiveIntegerField(null=True)
    """The release that it replaced. None if that is the shared one before it, of a single cluster."""
    selection = models.JSONField(null=True)
    """See `Contents.selection`."""

    class Meta:
        ordering = ("-number",)

    def __str__(self) -> str:
        return f"Release {self.number}"


class ReleaseItem(Immutable):
    release = models.ForeignKey(Release, models.PROTECT, related_name="items")
    revision = models.ForeignKey(Revision, models.PROTECT, related_name="items")
    chained = models.BooleanField(default=False)
    """Whether a chain has named this policy, in this release or one that it was built on."""
    dormant = models.BooleanField(default=False, db_default=False)
    """See `Contents.dormant`."""

    def __str__(self) -> str:
        return str(self.revision)


class Arrival(ManyPerCluster):
    """A release became the live one of a cluster."""

    release = models.ForeignKey(Release, models.PROTECT, related_name="arrivals")
    later_at = models.DateTimeField(null=True)
    """None if it did so as it was made."""

    class Meta:
        default_permissions = ()
        constraints = (models.UniqueConstraint(fields=("cluster", "release"), name="one_arrival"),)

    def __str__(self) -> str:
        return f"{self.release} in {self.cluster}"


class Rollout(models.Model):
    """See `rollouts`. At most one is open."""

    class State(models.TextChoices):
        SOAKING = "soaking"
        HALTED = "halted"
        TAKEN_BACK = "taken_back", "Taken back"
        DONE = "done"
        SUPERSEDED = "superseded"
        ABORTED = "aborted"

    OPEN = (State.SOAKING, State.HALTED, State.TAKEN_BACK)

    published = models.ForeignKey(Release, models.PROTECT, related_name="+")
    release = models.PositiveIntegerField()
    """What the stages get: the published one, with the urgent changes since."""
    previous = models.PositiveIntegerField()
    """The last that reached every cluster, with the same urgent changes. Stages are compared with it."""
    state = models.CharField(max_length=16, choices=State, default=State.SOAKING, db_index=True)
    stage = models.PositiveSmallIntegerField(null=True)
    """The last that was opened."""
    stage_since = models.DateTimeField(default=timezone.now)
    reason = models.TextField(blank=True)
    """Why it has stopped."""
    accepted = models.JSONField(default=list)
    """The rules, each with a namespace, whose denials somebody has promoted it past."""
    ended_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ("view",)
        ordering = ("-id",)
        verbose_name = "roll-out"

    def __str__(self) -> str:
        return f"Roll-out of release {self.release}"

    @property
    def is_open(self) -> bool:
        return self.state in self.OPEN

    @property
    def has_stopped(self) -> bool:
        return self.state in (self.State.HALTED, self.State.TAKEN_BACK)


class Visit(ManyPerCluster):
    """A roll-out in one cluster."""

    rollout = models.ForeignKey(Rollout, models.CASCADE, related_name="visits")
    before = models.PositiveIntegerField()
    """The shared release that it had at publishing, which the forecast went by."""
    stage = models.PositiveSmallIntegerField(null=True)
    """That whose opening brought the release. None until then."""
    arrived_at = models.DateTimeField(null=True)
    release = models.PositiveIntegerField(null=True)
    """Its live one from then on. None if it was pinned."""
    differs = models.BooleanField(default=False)
    """Whether the release changes anything here."""
    held_at = models.DateTimeField(null=True)
    """When every replica was first seen to hold it. The soak counts from then."""
    judged_until = models.DateTimeField(null=True)
    requests = models.PositiveBigIntegerField(default=0)
    """Those before `judged_until`."""
    telling = models.PositiveBigIntegerField(default=0)
    """Of those, the ones that are of a kind that a changed step is for. All, if no step has changed."""
    forecast = models.JSONField(default=dict)
    """By namespace, the rules that were to deny anew. A namespace is worked out at its first new denial."""

    class Meta:
        default_permissions = ()
        constraints = (models.UniqueConstraint(fields=("cluster", "rollout"), name="one_visit"),)

    def __str__(self) -> str:
        return f"{self.rollout} in {self.cluster}"


class Surprise(models.Model):
    """A request that has stopped a roll-out."""

    class Sort(models.TextChoices):
        DENIAL = "denial"
        ERROR = "error"

    visit = models.ForeignKey(Visit, models.CASCADE, related_name="surprises")
    sort = models.CharField(max_length=16, choices=Sort)
    rule = models.TextField()
    namespace = models.TextField(blank=True)
    decision = models.UUIDField()
    """No foreign key: the log forgets."""
    request = models.TextField()
    """Its operation, kind and name."""

    class Meta:
        default_permissions = ()
        ordering = ("id",)

    def __str__(self) -> str:
        return f"{self.rule}: {self.request}"


class RolloutEvent(Immutable):
    rollout = models.ForeignKey(Rollout, models.CASCADE, related_name="events")
    at = models.DateTimeField(default=timezone.now)
    who = models.CharField(max_length=253)
    action = models.CharField(max_length=16)
    stage = models.PositiveSmallIntegerField(null=True)
    text = models.TextField()
    cluster = models.ForeignKey(Cluster, models.PROTECT, null=True, related_name="+", editable=False)
    """The one of whose requests or documents the text tells."""

    class Meta:
        default_permissions = ()
        ordering = ("id",)

    def __str__(self) -> str:
        return self.text


class Approval(models.Model):
    """A request to publish exactly these revisions on the release `base`. See `approvals`."""

    class State(models.TextChoices):
        REQUESTED = "requested"
        APPROVED = "approved"
        REJECTED = "rejected"
        VOID = "void"
        PUBLISHED = "published"

    OPEN = (State.REQUESTED, State.APPROVED)

    base = models.PositiveIntegerField("on release")
    revisions = models.ManyToManyField(Revision, related_name="approvals")
    state = models.CharField(max_length=16, choices=State, default=State.REQUESTED)
    note = models.CharField(max_length=500, blank=True)
    requested_by = models.CharField(max_length=253)
    requested_at = models.DateTimeField(default=timezone.now)
    decided_by = models.CharField(max_length=253, blank=True)
    decided_at = models.DateTimeField(null=True)
    comment = models.CharField(max_length=500, blank=True)
    """The approver's, or why it is void."""

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return f"Approval {self.pk}"


class ExceptionRequest(models.Model):
    """A wish to let a denied object in. See `exceptions`."""

    class State(models.TextChoices):
        REQUESTED = "requested"
        GRANTED = "granted"
        REJECTED = "rejected"

    decision = models.UUIDField()
    """No foreign key: the log forgets."""
    cluster = models.ForeignKey(Cluster, models.PROTECT, null=True, related_name="+", editable=False)
    """The only one that it is for. None if there was no other then: its exception is a shared one."""
    kind = models.CharField(max_length=317)
    namespace = models.CharField(max_length=317, blank=True)
    name = models.CharField(max_length=317)
    """The workload's, or a pattern."""
    workload = models.JSONField(default=dict, blank=True)
    """As in an Exception's spec. Empty if the request is for a pattern."""
    lifts = models.JSONField()
    """As in an Exception's spec."""
    reason = models.TextField(max_length=2000)
    owner = models.CharField(max_length=253)
    ends = models.DateField()
    state = models.CharField(max_length=16, choices=State, default=State.REQUESTED)
    requested_by = models.CharField(max_length=253)
    requested_at = models.DateTimeField(default=timezone.now)
    decided_by = models.CharField(max_length=253, blank=True)
    decided_at = models.DateTimeField(null=True)
    comment = models.CharField(max_length=500, blank=True)
    entry = models.ForeignKey(Entry, models.PROTECT, null=True, related_name="+")
    """The Exception that granting made."""

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return f"Exception request {self.pk}"
