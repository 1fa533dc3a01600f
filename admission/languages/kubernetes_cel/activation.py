"""The values that expressions see while one rule runs on one request."""

from collections.abc import Callable, Mapping
from typing import Any

from admission.base.errors import EvaluationError
from admission.cluster.door import Door
from admission.kube.review import Review
from admission.languages.cel import LazyMap, Program
from admission.languages.kubernetes_cel.authorizer import Authorizer
from admission.rule import Outcome
from admission.values import JsonObject


class Activation(dict[str, Any]):
    """`object`, `oldObject` and `request` are at hand. The rest is made when an expression first reads it.

    Libraries reach the cluster through `door`, which no expression can name.
    """

    __slots__ = ("declared", "door", "review")

    review: Review
    door: Door
    declared: Mapping[str, Program]

    def __missing__(self, name: str) -> Any:
        value: Any
        if name == "variables":
            value = LazyMap(self.declared, self._variable)
        elif name == "namespaceObject":
            value = self.door.namespace(self.review.namespace) if self.review.route.namespaced else None
        elif name == "authorizer":
            value = Authorizer.of(self.review, self.door)
        elif name == "params":
            value = None
        else:
            raise EvaluationError(f"no such attribute: {name}")
        self[name] = value
        return value

    def _variable(self, name: str) -> Any:
        program, memo = self.declared[name], self.review.memo
        try:
            if program.shared_as is None or self["object"] is not self.review.object:
                return program(self, self.door.deadline)
            if program.shared_as not in memo:
                memo[program.shared_as] = program(self, self.door.deadline)
            return memo[program.shared_as]
        except EvaluationError as error:
            raise EvaluationError(f'composited variable "{name}" fails to evaluate: {error}') from None

    def on(self, obj: JsonObject) -> "Activation":
        """The same values with another `object`. Variables are worked out again."""
        changed = activate(self.review, self.door, self.declared)
        changed.update(self, object=obj)
        changed.pop("variables", None)
        return changed

    def finish(self, body: "Body") -> Outcome:
        """`variables` points back here, and would keep the whole request until the next collection."""
        try:
            return body(self)
        finally:
            self.pop("variables", None)

    def run(self, program: Program) -> Any:
        """The result. An error names the expression, in the apiserver's words."""
        try:
            return program(self, self.door.deadline)
        except EvaluationError as error:
            raise blame(program, error) from None


Body = Callable[[Activation], Outcome]
"""A rule's conditions with its validations or mutations."""


def activate(review: Review, door: Door, variables: Mapping[str, Program]) -> Activation:
    activation = Activation(object=review.object, oldObject=review.old_object, request=review.request)
    activation.review, activation.door, activation.declared = review, door, variables
    return activation


def blame(program: Program, cause: object) -> EvaluationError:
    return EvaluationError(f"expression '{program.source.strip()}' resulted in error: {cause}")
