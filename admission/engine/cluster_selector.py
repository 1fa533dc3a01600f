"""Which clusters a document or a mode is for. The portal makes that choice, and the engine ignores it."""

from collections.abc import Mapping
from typing import Self

from pydantic import Field, model_validator

from admission.base.wildcard import wildcard_match
from admission.kube.selectors import LabelSelector


class ClusterSelector(LabelSelector):
    """All given fields must match."""

    names: tuple[str, ...] = Field((), description="Clusters' names, which may hold wildcards.")

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if self.empty and not self.names:
            raise ValueError("give names, matchLabels or matchExpressions, or leave it out for every cluster")
        return self

    def selects(self, name: str, labels: Mapping[str, str]) -> bool:
        is_named = not self.names or any(wildcard_match(pattern, name) for pattern in self.names)
        return is_named and self.matches(labels)
