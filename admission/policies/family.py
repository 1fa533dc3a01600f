"""What the rest of Gatehouse knows about a policy family.

Each family's folder has a `descriptor.py` with one Family, and `releases/families.py` lists them. Every
command imports all descriptors, so they name their compilers and do not import them.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from admission.documents.document import Document
from admission.documents.identity import Identity, identity_of
from admission.documents.kinds import Role
from admission.values import Json, JsonObject, dig_list


class Objection(NamedTuple):
    """One violation by an existing object."""

    group: str
    version: str
    kind: str
    namespace: str
    name: str
    message: str
    mode: str


class Audit(NamedTuple):
    """What one policy finds among the existing objects."""

    time: str
    total: int
    listed: tuple[Objection, ...]
    """The first of them, which may be fewer than `total`."""


@dataclass(frozen=True, slots=True)
class StatusShape:
    """Where an object in the cluster keeps its conditions."""

    conditions_in: Callable[[JsonObject], list[Json]] = lambda status: dig_list(status, "conditions")
    holding: Callable[[list[Json]], JsonObject] = lambda conditions: {"conditions": conditions}
    """The status with these conditions, of which the first is Ready."""
    own_fields: Callable[[JsonObject, JsonObject, Audit | None], JsonObject] | None = None
    """Given the object, its Ready condition and its audit. They say all that the condition does, since the
    predecessor's CRD may drop that.
    """
    lists_violations: int = 0
    """How many of them `own_fields` takes."""


@dataclass(frozen=True, slots=True)
class Crd:
    """What is particular to the CustomResourceDefinition of a kind."""

    short_name: str = ""
    plural: str = ""
    """If it cannot be guessed."""
    storage_version: str = ""
    """If it is not the kind's first."""
    defaults: Mapping[str, Json] = field(default_factory=dict)
    """Of `spec`. None may lie inside a list, where Argo CD would take it for a difference from Git."""
    status: StatusShape = StatusShape()
    categories: tuple[str, ...] = ()
    columns: tuple[JsonObject, ...] = ()
    """What `kubectl get` prints, before Ready."""
    spec_schemas: Mapping[str, JsonObject] = field(default_factory=dict)
    """By version, for defaults that must be filled in before the object is read in another."""
    homes: tuple[str, ...] = ()
    """For a kind that has a namespace in the cluster but acts on all, the namespaces in which it counts."""
    defines: Callable[[JsonObject], "Kind | None"] | None = None
    """The kind that an object of this one adds to an open group."""
    defined_by: Identity | None = None
    """For a kind of an open group, the document that adds it."""


@dataclass(frozen=True, slots=True, eq=False)
class Kind:
    group: str
    name: str
    role: Role
    versions: tuple[str, ...]
    compiler: str
    """A function of a Document, imported on first use. Its errors carry paths from the document's root."""
    namespaced: bool = False
    crd: Crd | None = None
    """With one, kubectl can apply the kind, and workers need the rights to list it and patch its status."""
    checks_top_level: bool = False
    """Whether the compiler checks the fields beside `spec` itself."""
    has_named_rules: bool = False
    """Whether authors name its rules, so that a test or a report can tell them apart."""
    counts_unmatched: bool = True
    """Whether `test` and `apply` count a skip where its conditions are false."""
    fails_unenforced: bool = True
    """Whether `apply` counts a violation that would not deny as a failure, and not as a warning."""
    sees_manifests: bool = False
    """Whether its rules ask `apply` for the `Manifests` that are checked together."""


class _Kinds(dict[tuple[str, str], Kind]):
    """Listing gives only the fixed kinds. A look-up also finds any kind of an open group."""

    open_groups: Mapping[str, Callable[[str], Kind]]

    def __missing__(self, key: tuple[str, str]) -> Kind:
        if key not in self:
            raise KeyError(key)
        return self.open_groups[key[0]](key[1])

    def __contains__(self, key: object) -> bool:
        match key:
            case (str(group), str(name)) if name and group in self.open_groups:
                return True
        return super().__contains__(key)


@dataclass(frozen=True, slots=True)
class SuiteFormat:
    """A family's test files. They are found by their name, or by the kind of a document in them."""

    runner: str
    """A function of a Document and a Runner that gives a Report (see `suites.py`), imported on first use."""
    file_name: str = ""
    kind: tuple[str, str] | None = None
    """With its group first."""


@dataclass(frozen=True, slots=True)
class Predecessor:
    """The controller that ran a family's policies before Gatehouse, and what it leaves in a cluster."""

    name: str
    exclusions_in: Callable[[JsonObject], JsonObject] = lambda data: {}
    """The fields of an Exclusions document that say what the data of its ConfigMap does."""
    reported: Callable[[JsonObject], tuple[str, str] | None] = lambda _: None
    """The rule and verdict, in our words, of a result in a policy report. None for another tool's."""
    generated_for: Callable[[JsonObject], tuple[str, str] | None] = lambda _: None
    """The namespace and name of the policy for which it generated an object with these labels."""
    without_marks: Callable[[JsonObject], JsonObject] = lambda labels: labels
    """Labels, less those by which it knows the objects that it generated."""
    audit_in: Callable[[JsonObject], Audit | None] | None = None
    """If it keeps its results in each policy's status, and not in reports: this policy's, if any yet."""
    namespace: str = ""
    """Where its chart puts it by default."""
    own_kind: tuple[str, str] | None = None
    """A group and kind that only its own CRDs bring, and so a sign that it is or was installed."""
    hooks: tuple[str, ...] = ()
    """The names of its webhooks whose selectors say which namespaces it judges at all."""
    unchecked_requests: str = ""
    """A function of those webhooks and a Release, imported on first use. It names what only they are sent."""
    generated_label: str = ""
    """The key of a label on every object that it generated."""
    generating_rule: Callable[[JsonObject], str] = lambda _: ""
    """The name of the rule for which it generated an object with these labels, if they tell."""
    expiry_label: str = ""
    """The key of the label with which an object asks to be deleted."""


class Family:
    def __init__(
        self,
        kinds: Iterable[Kind],
        *,
        open_groups: Mapping[str, Callable[[str], Kind]] | None = None,
        groups: tuple[str, ...] = (),
        records: tuple[str, ...] = (),
        shared_group: str = "",
        test_groups: tuple[str, ...] = (),
        suites: SuiteFormat | None = None,
        predecessor: Predecessor | None = None,
        starters: Path | None = None,
        expiry: str = "",
    ) -> None:
        self.kinds = _Kinds({(kind.group, kind.name): kind for kind in kinds})
        self.kinds.open_groups = open_groups or {}
        """Those whose kinds other documents define, each with a function from a name to its Kind."""
        self.groups = groups
        """A document of these is meant to act on requests, so an unknown kind is refused, not skipped."""
        self.records = records
        """The kinds in those groups that are not meant to act."""
        self.shared_group = shared_group
        """One that has other objects too. There a kind is meant to act if it has Policy in its name."""
        self.test_groups = test_groups
        """Those of its test tools' files, which lie among resources and are none."""
        self.suites = suites
        self.predecessor = predecessor
        self.starters = starters
        """YAML with a small working document of each kind, each after a comment with its title."""
        self.expiry = expiry
        """If objects can ask to be deleted: a function of their kinds that gives a Step, imported on use."""

    def identify(self, document: Document) -> Identity:
        """For the family's compilers, which get only its kinds."""
        return identity_of(document, namespaced=self.kinds[document.group, document.kind].namespaced)
