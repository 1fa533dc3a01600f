"""Gatehouse's own Exception document: it lifts named steps or rules for named objects, until a date."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from admission.base.wildcard import compile_wildcards, has_wildcard
from admission.cluster.door import Door
from admission.cluster.manual_jobs import is_run_by_hand
from admission.documents.document import Document
from admission.documents.identity import Identity
from admission.documents.schema import Spec, parse
from admission.engine.cluster_selector import ClusterSelector
from admission.kube.object_sets import ObjectSet
from admission.kube.ownership import OWNERSHIP_PATHS, Workload, belongs_to, name_or_stand_in
from admission.kube.read_paths import NOTHING, in_objects, selector_paths
from admission.kube.review import Review
from admission.kube.selectors import LabelSelector, labels_of
from admission.kube.workloads import TEMPLATE_PATHS
from admission.policies.exception_terms import parse_end
from admission.releases.document_kinds import identify
from admission.rule import Exemption

_FOR_OTHERS = "the exception is for other objects"


class Lifted(Spec):
    step: str = Field(min_length=1)
    """A plugin step's name, or a policy as a chain would name it."""
    rules: tuple[str, ...] = Field(("*",), min_length=1)


class WorkloadSpec(Spec):
    """One object, with what its controller makes of it."""

    api_group: str = ""
    kind: str = Field(min_length=1)
    name: str = ""
    generate_name: str = ""

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if bool(self.name) == bool(self.generate_name):
            raise ValueError("give exactly one of name and generateName")
        if has_wildcard(self.kind + self.name + self.generate_name) and self.workload.makes_pods:
            raise ValueError("a workload takes no wildcard; use kinds and names for a pattern")
        groups = {group for group, kind in TEMPLATE_PATHS if kind == self.kind}
        if groups - {""} and not self.api_group:
            raise ValueError(f"a {self.kind} is not of the core group; add apiGroup: {groups.pop()}")
        return self

    @property
    def workload(self) -> Workload:
        return Workload(self.api_group, self.kind, self.name, self.generate_name)


class Objects(Spec):
    """All given fields must match. Names, namespaces and kinds take wildcards."""

    kinds: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    selector: LabelSelector | None = None
    workload: WorkloadSpec | None = None

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        selects = self.selector and not self.selector.empty
        if not (self.kinds or self.namespaces or self.names or selects or self.workload):
            raise ValueError("this would cover every object; give kinds, namespaces, names or a selector")
        return self


class ExceptionSpec(Spec):
    reason: str = Field(min_length=1)
    owner: str = Field(min_length=1)
    ends: Annotated[datetime, BeforeValidator(parse_end)]
    lifts: tuple[Lifted, ...] = Field(min_length=1)
    objects: Objects
    clusters: ClusterSelector | None = None


def compile_exception(document: Document) -> Exemption:
    spec = parse(ExceptionSpec, document.body.get("spec"), "spec")
    lifts = [(lifted.step, compile_wildcards(lifted.rules)) for lifted in spec.lifts]
    objects = spec.objects
    workload = objects.workload.workload if objects.workload else None
    kind, namespace, name = (
        compile_wildcards(patterns or ("*",))
        for patterns in (objects.kinds, objects.namespaces, objects.names)
    )

    def covers(step: str, policy: Identity | None, rule: str) -> bool:
        references = (step, str(policy), policy.full) if policy else (step,)
        return any(reference in references and rules(rule) for reference, rules in lifts)

    def match(review: Review, door: Door) -> str | None:
        selected = objects.selector is None or objects.selector.matches(labels_of(review.subject))
        named = kind(review.route.kind) and namespace(review.namespace) and name(name_or_stand_in(review))
        if not (selected and named):
            return _FOR_OTHERS
        is_covered = not workload or belongs_to(workload, review) or is_run_by_hand(workload, review, door)
        return None if is_covered else _FOR_OTHERS

    paths = OWNERSHIP_PATHS if workload else in_objects("metadata.name", "metadata.generateName")
    paths |= in_objects("spec.template") if workload and workload.kind == "CronJob" else NOTHING
    paths |= selector_paths(objects.selector) if objects.selector else NOTHING
    told = ObjectSet(objects.kinds, objects.namespaces, objects.names, objects.selector, workload)
    return Exemption(
        identify(document), covers, match, spec.ends, spec.reason, spec.owner, paths=paths, objects=(told,)
    )
