"""The log's tables. Only the modules beside this one write them."""

from datetime import datetime
from typing import Any

from django.db import models
from django.db.models import F, Q

from admission.spool.damage import ESTIMATED_DAMAGE
from admission.spool.record import Loss
from portal.clusters.models import FIRST_ID, Cluster
from portal.log.ids import time_of

NAME_LENGTH = 317
"""A namespace, a slash and a name. Longer text is cut in the columns, and whole in the record."""
MESSAGE_LENGTH = 1000

RESULTS = {
    "allowed": Q(allowed=True),
    "denied": Q(allowed=False),
    "patched": Q(patched=True),
    "warned": Q(warned=True),
    "audited": Q(audited=True),
    "error": Q(erred=True),
}
"""What each word means, on every page and in every report. Several can hold for one decision."""
FLAGS = {"patched": "patched", "warned": "warned", "audited": "audited", "error": "erred"}
"""The words that go with `allowed` or `denied`, and their columns."""


def _name() -> "models.CharField[str, str]":
    return models.CharField(max_length=NAME_LENGTH, blank=True)


def _cluster(related_name: str = "+") -> "models.ForeignKey[Cluster, Cluster]":
    """The default serves workers of the version before, which go on storing during an upgrade.

    A constraint would have the database look the cluster up again for every row.
    """
    return models.ForeignKey(
        Cluster, models.PROTECT, related_name, db_default=FIRST_ID, db_constraint=False, db_index=False
    )


class KnownName(models.Func):
    """A decision's name or, as in the mutating call for a controller's Pod, its `generateName`.

    It sorts by bytes, so the names with one beginning are a range of its index.
    """

    template = "COALESCE(NULLIF(%(expressions)s)"
    arg_joiner = ", ''), "  # SQLite would not match a parameter with the index
    output_field = models.TextField()

    def __init__(self) -> None:
        super().__init__("name", "generate_name")

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, template=f'{self.template} COLLATE "C"')


class Decision(models.Model):
    """One webhook call. `records.load_records` gives its request, trace, patch and facts."""

    id = models.UUIDField(primary_key=True)
    cluster = _cluster("decisions")
    uid = _name()
    phase = models.CharField(max_length=16)
    release = models.IntegerField()
    allowed = models.BooleanField()
    message = models.CharField(max_length=MESSAGE_LENGTH, blank=True)
    """That of the first denial, else of the first other violation."""
    operation = models.CharField(max_length=16, blank=True)
    group = _name()
    resource = _name()
    subresource = _name()
    kind = _name()
    namespace = _name()
    name = _name()
    generate_name = _name()
    user = _name()
    dry_run = models.BooleanField()
    patched = models.BooleanField()
    warned = models.BooleanField()
    audited = models.BooleanField()
    """A rule in audit mode would have denied or changed it."""
    erred = models.BooleanField()
    microseconds = models.BigIntegerField()
    size = models.IntegerField()
    """What it adds to `Usage`, apart from its bodies."""
    digests = models.BinaryField()
    """Those of its bodies, one after the other."""
    detail = models.BinaryField()

    class Meta:
        default_permissions = ("view",)
        indexes = (
            models.Index(fields=("cluster", "id"), name="log_decisions_time"),
            *(
                models.Index(fields=("cluster", column, "id"), name=f"log_decisions_{column}")
                for column in ("namespace", "kind", "user", "release", "operation")
            ),
            # Few mutating calls deny and no validating call patches, which these tell without the rows.
            models.Index(fields=("cluster", "phase", "id", "allowed", "patched"), name="log_decisions_phase"),
            models.Index(
                fields=("cluster", "id", "phase"), condition=RESULTS["denied"], name="log_decisions_denied"
            ),
            models.Index(F("cluster"), KnownName(), F("id"), name="log_decisions_known_name"),
            *(
                models.Index(fields=("cluster", "id"), condition=condition, name=f"log_decisions_{result}")
                for result, condition in RESULTS.items()
                if result != "denied"
            ),
        )

    def __str__(self) -> str:
        return self.id.hex

    @property
    def time(self) -> datetime:
        return time_of(self.id)

    @property
    def result(self) -> str:
        return result_of(self.allowed, self.erred, self.warned, self.audited, self.patched)

    @property
    def words(self) -> list[str]:
        """All of `RESULTS` that hold."""
        flags = (word for word, column in FLAGS.items() if getattr(self, column))
        return ["allowed" if self.allowed else "denied", *flags]

    @property
    def shown_name(self) -> str:
        """In a form that the search takes."""
        name = self.name or (self.generate_name and f"{self.generate_name}*")
        return "/".join(filter(None, (self.namespace, name)))


def result_of(allowed: bool, erred: bool, warned: bool, audited: bool, patched: bool) -> str:
    """The one word for a decision, where several of `RESULTS` hold."""
    if not allowed:
        return "denied"
    if erred or warned:
        return "error" if erred else "warned"
    return "audited" if audited else "patched" if patched else "allowed"


BANDS = {"clean": "allowed, no objection", "flagged": "allowed despite an objection", "denied": "denied"}
"""The parts of a stacked bar, which must not overlap as `RESULTS` do."""


def band_of(result: str) -> str:
    """For a word from `result_of`."""
    return {"allowed": "clean", "patched": "clean", "denied": "denied"}.get(result, "flagged")


class Mention(models.Model):
    """A step that did more than pass or skip in a decision. It serves the search by policy."""

    pk = models.CompositePrimaryKey("decision", "step")
    cluster = _cluster()
    decision = models.ForeignKey(
        Decision, models.DO_NOTHING, related_name="mentions", db_constraint=False, db_index=False
    )
    step = _name()
    hits = models.TextField(null=True)
    """See `rule_hits`. None until a job has read what an earlier version stored."""

    class Meta:
        default_permissions = ()
        indexes = (
            models.Index(fields=("cluster", "step", "decision"), name="log_mentions_step"),
            models.Index(fields=("cluster", "decision"), condition=Q(hits=None), name="log_mentions_unread"),
        )


class Body(models.Model):
    """A large value that one cluster's decisions share. It goes when all that could use it have gone."""

    digest = models.BinaryField(primary_key=True)
    """Of its content and its cluster, so that no cluster can replace or remove another's."""
    cluster = _cluster()
    denied = models.BooleanField()
    """Whether a denial has ever used it."""
    used_at = models.BigIntegerField()
    """No decision that uses it is later than this, in milliseconds since 1970."""
    size = models.IntegerField()
    data = models.BinaryField()

    class Meta:
        default_permissions = ()
        indexes = (
            models.Index(fields=("cluster", "used_at"), condition=Q(denied=False), name="log_bodies_allowed"),
            models.Index(fields=("cluster", "used_at"), condition=Q(denied=True), name="log_bodies_denied"),
        )


class Receipt(models.Model):
    """Says that a segment is stored, so that it may leave its spool."""

    id = models.BigAutoField(primary_key=True)
    cluster = _cluster()
    name = models.CharField(max_length=64)
    stored_at = models.DateTimeField()

    class Meta:
        default_permissions = ()
        constraints = (models.UniqueConstraint(fields=("name",), name="log_receipt_name"),)
        indexes = (models.Index(fields=("cluster", "stored_at"), name="log_receipts_time"),)


class LateHour(models.Model):
    """Some decisions that carry a time in this hour arrived much later."""

    cluster = _cluster()
    hour = models.DateTimeField()
    arrived_at = models.DateTimeField()
    """The last of them."""

    class Meta:
        default_permissions = ()
        constraints = (models.UniqueConstraint(fields=("cluster", "hour"), name="log_late_hour"),)


class Gap(models.Model):
    """A time for which requests went unchecked, or their decisions are not in the log as they were made."""

    TRIMMED = "log_full"
    DATABASE_LOST, DATABASE_DAMAGED, CLOCK = "database_lost", "database_damaged", "clock"
    HOOK_DELETED, HOOK_EDITED, NOT_CALLED = "hook_deleted", "hook_edited", "not_called"
    UNREGISTERED, STOPPED, SILENT = "unregistered", "stopped", "silent"
    UNCOUNTED = {
        DATABASE_LOST: "The database lost what it had stored",
        DATABASE_DAMAGED: "The database is damaged, so records may be missing",
        CLOCK: "The clock was wrong, so decisions carry wrong times",
        HOOK_DELETED: "A webhook configuration was deleted, so requests went unchecked",
        HOOK_EDITED: "A webhook configuration was edited, so requests may have gone unchecked",
        NOT_CALLED: "The apiserver did not reach the webhook, so requests were refused or went unchecked",
        "overload": "The webhook was overloaded, so requests were refused or went unchecked",
        "no_release": "A webhook worker held no release, so requests were refused or went unchecked",
        "crash": "Calls crashed in the webhook, so requests were refused or went unchecked",
        "bad_body": "Calls could not be read, so requests were refused or went unchecked",
        UNREGISTERED: "Gatehouse was unregistered, so requests went unchecked",
        STOPPED: "Gatehouse was stopped, so requests went unchecked",
        SILENT: "A webhook replica was not heard from, so its decisions were late or are missing",
    }
    """Nobody knows how many requests these took in."""
    BY_CALL = frozenset({"overload", "no_release", "crash", "bad_body"})
    """The webhook reports these as they happen, so they have no open end."""
    UNCHECKED = BY_CALL | {HOOK_DELETED, HOOK_EDITED, NOT_CALLED, UNREGISTERED, STOPPED}
    """In these, requests may have met no policy. The others are about the record alone."""
    REASONS = {
        Loss.SPOOL_FULL.value: "A replica had no room left for decisions that waited",
        Loss.DISK_FULL.value: "A replica's disk was full",
        Loss.DAMAGED.value: "Records were damaged or half written",
        ESTIMATED_DAMAGE: "Records were damaged or half written; their number is an estimate",
        Loss.UNWRITABLE.value: "Records could not be written",
        TRIMMED: "Removed early, as the log reached its size",
        **UNCOUNTED,
    }

    cluster = _cluster()
    reason = models.CharField(max_length=16, choices=REASONS)
    source = _name()
    first = models.DateTimeField("from")
    last = models.DateTimeField("until")
    allowed = models.BigIntegerField(null=True)
    denied = models.BigIntegerField(null=True)
    ongoing = models.BooleanField(default=False, db_default=False)
    """It has not been seen to end, and `last` is only the latest look."""
    detail = models.TextField(blank=True, default="", db_default="")

    class Meta:
        default_permissions = ("view",)
        ordering = ("-last",)
        indexes = (models.Index(fields=("cluster", "last"), name="log_gaps_time"),)

    def __str__(self) -> str:
        return self.get_reason_display()


class HourlyCalls(models.Model):
    """Counts and times of calls, for charts and reports that scan no decisions."""

    pk = models.CompositePrimaryKey("cluster", "hour", "namespace", "phase", "result", "up_to_microseconds")
    cluster = _cluster()
    hour = models.DateTimeField()
    namespace = _name()
    phase = models.CharField(max_length=16)
    result = models.CharField(max_length=16)
    up_to_microseconds = models.BigIntegerField()
    """The upper bound of the calls' time."""
    count = models.BigIntegerField()
    microseconds = models.BigIntegerField()
    # How many of them have each flag, since `result` is only the gravest word.
    patched = models.BigIntegerField(db_default=0)
    warned = models.BigIntegerField(db_default=0)
    audited = models.BigIntegerField(db_default=0)
    erred = models.BigIntegerField(db_default=0)

    class Meta:
        db_table = "log_hourly_calls"
        default_permissions = ()


class HourlyFindings(models.Model):
    """Counts of `admission.spool.record.RuleHit`."""

    pk = models.CompositePrimaryKey(
        "cluster", "hour", "namespace", "step", "policy", "rule", "mode", "what", "lifted_by"
    )
    cluster = _cluster()
    hour = models.DateTimeField()
    namespace = _name()
    step = _name()
    policy = _name()
    rule = _name()
    mode = models.CharField(max_length=16)
    what = models.CharField(max_length=16)
    lifted_by = _name()
    count = models.BigIntegerField()

    class Meta:
        db_table = "log_hourly_findings"
        default_permissions = ()


class Usage(models.Model):
    """Writers of a cluster's log take turns on this row's lock, so they neither deadlock nor count twice."""

    cluster = models.OneToOneField(
        Cluster, models.CASCADE, related_name="+", primary_key=True, db_column="id", db_constraint=False
    )
    size = models.BigIntegerField(default=0)
    """An estimate in bytes, with indexes. A database's own figure does not fall when rows are deleted."""

    class Meta:
        default_permissions = ()

    @classmethod
    def locked(cls, cluster: Cluster) -> "Usage":
        """Call inside a transaction."""
        return cls.objects.select_for_update().get_or_create(cluster=cluster)[0]
