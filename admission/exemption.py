"""Gatehouse's own Exception document: it lifts named steps or rules for named objects, until a date."""

from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from admission.cluster.door import Door
from admission.documents.document import Document
from admission.documents.schema import Spec, parse
from admission.identity import Identity
from admission.registry import identify
from admission.review import Review
from admission.rule import Exemption
from admission.selectors import LabelSelector, labels_of
from admission.wildcard import compile_wildcards


def _end(value: object) -> datetime:
    """A date lasts to its end in UTC. A time must name its zone."""
    advice = "write a date as 2027-03-31, or a time as 2027-03-31T18:00:00Z"
    try:
        if type(value) is str and len(value) == len("2027-03-31"):
            return datetime.combine(date.fromisoformat(value) + timedelta(days=1), datetime.min.time(), UTC)
        moment = datetime.fromisoformat(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{value!r} is no date; {advice}") from None
    if moment.tzinfo is None:
        raise ValueError(f"{value!r} has no time zone; {advice}")
    return moment


class Lifted(Spec):
    step: str = Field(min_length=1)
    """A plugin step's name, or a policy as a chain would name it."""
    rules: tuple[str, ...] = Field(("*",), min_length=1)


class Objects(Spec):
    """All given fields must match. Names, namespaces and kinds take wildcards."""

    kinds: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    selector: LabelSelector | None = None

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.kinds or self.namespaces or self.names or (self.selector and not self.selector.empty)):
            raise ValueError("this would cover every object; give kinds, namespaces, names or a selector")
        return self


class ExceptionSpec(Spec):
    reason: str = Field(min_length=1)
    owner: str = Field(min_length=1)
    ends: Annotated[datetime, BeforeValidator(_end)]
    lifts: tuple[Lifted, ...] = Field(min_length=1)
    objects: Objects


def compile_exception(document: Document) -> Exemption:
    spec = parse(ExceptionSpec, document.body.get("spec"), "spec")
    lifts = [(lifted.step, compile_wildcards(lifted.rules)) for lifted in spec.lifts]
    objects = spec.objects
    kind, namespace, name = (
        compile_wildcards(patterns or ("*",))
        for patterns in (objects.kinds, objects.namespaces, objects.names)
    )

    def covers(step: str, policy: Identity | None, rule: str) -> bool:
        references = (step, str(policy), policy.full) if policy else (step,)
        return any(reference in references and rules(rule) for reference, rules in lifts)

    def match(review: Review, door: Door) -> str | None:
        selected = objects.selector is None or objects.selector.matches(labels_of(review.subject))
        named = kind(review.route.kind) and namespace(review.namespace) and name(review.name)
        return None if selected and named else "the exception is for other objects"

    return Exemption(identify(document), covers, match, spec.ends, spec.reason, spec.owner)
