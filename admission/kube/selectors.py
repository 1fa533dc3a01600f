"""Kubernetes label selectors."""

import re
from collections.abc import Mapping
from typing import Literal, Self

from pydantic import Field, model_validator

from admission.documents.schema import Spec
from admission.values import Json, JsonObject, dig_map

_TERM_END = re.compile(r",(?![^()]*\))")
_TERM = re.compile(
    r"(?P<absent>!)\s*(?P<absent_key>[\w./-]+)|(?P<key>[\w./-]+)"
    r"(?:\s*(?P<sign>==?|!=)\s*(?P<value>[\w.-]*)|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?"
)
_OPERATORS: dict[str | None, str] = {
    **dict.fromkeys(("=", "==", "in"), "In"),
    **dict.fromkeys(("!=", "notin"), "NotIn"),
    "!": "DoesNotExist",
    None: "Exists",
}


def labels_of(obj: Json) -> JsonObject:
    return dig_map(obj, "metadata", "labels")


class Requirement(Spec):
    key: str = Field(min_length=1, description="The label's key.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = Field(description="The test.")
    values: tuple[str, ...] = Field((), description="For `In` and `NotIn`.")

    @model_validator(mode="after")
    def _values_fit_operator(self) -> Self:
        if bool(self.values) != (self.operator in ("In", "NotIn")):
            raise ValueError(f"the operator {self.operator} {'takes no' if self.values else 'needs'} values")
        return self

    def matches(self, labels: Mapping[str, Json]) -> bool:
        if self.values:
            return (labels.get(self.key) in self.values) == (self.operator == "In")
        return (self.key in labels) == (self.operator == "Exists")

    def __str__(self) -> str:
        if self.values:
            return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"
        return self.key if self.operator == "Exists" else f"!{self.key}"


class LabelSelector(Spec):
    """An empty selector matches everything."""

    match_labels: dict[str, str] = Field(default_factory=dict, description="Labels that must be there.")
    match_expressions: tuple[Requirement, ...] = Field((), description="Tests that must all pass.")

    @property
    def empty(self) -> bool:
        return not self.match_labels and not self.match_expressions

    def matches(self, labels: Mapping[str, Json]) -> bool:
        return all(labels.get(key) == value for key, value in self.match_labels.items()) and all(
            requirement.matches(labels) for requirement in self.match_expressions
        )

    def __str__(self) -> str:
        """In kubectl's syntax."""
        pairs = (f"{key}={value}" for key, value in self.match_labels.items())
        return ",".join((*pairs, *map(str, self.match_expressions)))


def parse_selector(text: str) -> LabelSelector:
    """From kubectl's syntax. Raises ValueError."""
    requirements = []
    for term in filter(None, map(str.strip, _TERM_END.split(text))):
        if not (found := _TERM.fullmatch(term)):
            raise ValueError(f"{term!r} is not a label selector")
        operator = _OPERATORS[found["absent"] or found["sign"] or found["word"]]
        listed = found["value"] if found["sign"] else found["values"]
        values = () if listed is None else tuple(map(str.strip, listed.split(",")))
        requirements.append(
            {"key": found["key"] or found["absent_key"], "operator": operator, "values": values}
        )
    return LabelSelector.model_validate({"matchExpressions": requirements})
