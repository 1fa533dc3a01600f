"""Kubernetes label selectors."""

from collections.abc import Mapping
from typing import Literal, Self

from pydantic import Field, model_validator

from admission.documents.schema import Spec
from admission.values import Json, JsonObject, dig_map


def labels_of(obj: Json) -> JsonObject:
    return dig_map(obj, "metadata", "labels")


class Requirement(Spec):
    key: str = Field(min_length=1)
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: tuple[str, ...] = ()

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

    match_labels: dict[str, str] = Field(default_factory=dict)
    match_expressions: tuple[Requirement, ...] = ()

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
