"""`matchConstraints` and `matchResources`: a Scope under the field names of the CEL kinds."""

from functools import cached_property

from pydantic import Field

from admission.base.errors import PolicyError
from admission.engine.scope import Name, ResourceRule, Scope
from admission.rule import Match
from admission.values import Path


class NamedRule(ResourceRule):
    resources: tuple[Name, ...] = Field(("*",), min_length=1)
    """The apiserver takes a name such as `Pod`, which matches nothing, so it is only warned of."""


class MatchResources(Scope):
    rules: tuple[NamedRule, ...] = Field((), alias="resourceRules")
    exclude_rules: tuple[NamedRule, ...] = Field((), alias="excludeResourceRules")

    @cached_property
    def match(self) -> Match | None:
        """What is left to test on a request that one of `targets` accepts."""
        return None if self.is_static and not self.exclude_rules else self.miss

    def warnings(self, path: Path) -> tuple[PolicyError, ...]:
        return tuple(
            PolicyError(
                f"{resource!r} is no resource, so it matches nothing",
                fix="write the lower-case plural, such as pods",
                path=(*path, field, index, "resources"),
            )
            for field, rules in (("resourceRules", self.rules), ("excludeResourceRules", self.exclude_rules))
            for index, rule in enumerate(rules)
            for resource in rule.resources
            if not resource or resource != resource.lower()
        )


class MatchConstraints(MatchResources):
    rules: tuple[NamedRule, ...] = Field(alias="resourceRules", min_length=1)
