"""Params: the objects that configure a policy. It runs once for each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from admission.base.errors import Abort, EvaluationError, LookupFailed
from admission.cluster.door import Door
from admission.cluster.queries import Discover, Get, ListObjects, Read
from admission.kube import kinds
from admission.kube.review import Review
from admission.languages.cel import Program
from admission.languages.kubernetes_cel.activation import Body, activate
from admission.languages.kubernetes_cel.spec import ParamKind, ParamRef
from admission.rule import Evaluate, Outcome, Status, skipped
from admission.values import JsonObject

_NONE_FOUND = skipped("no params were found, and parameterNotFoundAction is Allow")


@dataclass(frozen=True, slots=True)
class Params:
    kind: ParamKind
    ref: ParamRef
    reads_items: bool
    """Whether the policy reads `params.items`. Kyverno hands over what a selector finds as one list."""

    @property
    def read(self) -> Read:
        return Read(
            self.kind.api_version,
            kind=self.kind.kind,
            namespace=self.ref.namespace or "*",
            verb="get" if self.ref.name else "list",
            cached=self.kind.kind != "Secret",
        )

    def find(self, review: Review, door: Door) -> list[JsonObject]:
        api_version, ref = self.kind.api_version, self.ref
        resource, namespace = self._place(review, door)
        if ref.name:
            one = door.ask(Get(api_version, resource, namespace, ref.name))
            found = [] if one is None else [one]
        else:
            found = door.ask(ListObjects(api_version, resource, namespace, str(ref.selector)))
            if self.reads_items and found and not any("items" in each for each in found):
                return [{"items": found}]
        if not found and ref.parameter_not_found_action == "Deny":
            which = f"named {ref.name!r}" if ref.name else f"with the labels {str(ref.selector)!r}"
            where = f" in the namespace {namespace!r}" if namespace else ""
            raise LookupFailed(f"no params found: there is no {self.kind.kind} {which}{where}")
        return found

    def _place(self, review: Review, door: Door) -> tuple[str, str]:
        """The resource and the namespace to look in."""
        api_version, kind = self.kind.api_version, self.kind.kind
        if known := kinds.by_kind(api_version.rpartition("/")[0], kind):
            resource, namespaced = known.resource, known.namespaced
        elif served := door.ask(Discover(api_version, kind)):
            resource, namespaced = served["resource"], served["namespaced"]
        else:
            raise LookupFailed(f"the cluster does not serve the paramKind {kind} of {api_version}")
        if not namespaced:
            if self.ref.namespace:
                raise LookupFailed(f"a {kind} has no namespace; remove paramRef.namespace")
            return resource, ""
        if not (namespace := self.ref.namespace or review.namespace):
            raise LookupFailed(f"the request has no namespace to find a {kind} in; set paramRef.namespace")
        return resource, namespace


def evaluator(body: Body, variables: Mapping[str, Program], params: Params | None) -> Evaluate:
    if params is None:
        return lambda review, door: activate(review, door, variables).finish(body)

    def evaluate(review: Review, door: Door) -> Outcome:
        outcomes: list[Outcome] = []
        first_error: Exception | None = None
        current = review.object
        for param in params.find(review, door):
            door.deadline.check()
            activation = activate(review, door, variables)
            activation.update(params=param, object=current)
            try:
                outcomes.append(activation.finish(body))
                current = outcomes[-1].object or current
            except (EvaluationError, Abort) as error:
                first_error = first_error or error
        if first_error and not any(outcome.status is Status.FAIL for outcome in outcomes):
            raise first_error
        return _combined(outcomes) if outcomes else _NONE_FOUND

    return evaluate


def _combined(outcomes: list[Outcome]) -> Outcome:
    """Any failure fails. Otherwise the last pass stands, since it holds the last mutated object."""
    if len(outcomes) == 1:
        return outcomes[0]
    failures = [outcome for outcome in outcomes if outcome.status is Status.FAIL]
    passes = [outcome for outcome in reversed(outcomes) if outcome.status is Status.PASS]
    values: dict[str, dict[str, None]] = {}
    for outcome in outcomes:
        for key, value in (outcome.audit_annotations or {}).items():
            values.setdefault(key, {})[value] = None
    return replace(
        (failures or passes or outcomes)[0],
        violations=tuple(dict.fromkeys(each for outcome in failures for each in outcome.violations)),
        audit_annotations={key: ", ".join(distinct) for key, distinct in values.items()},
    )
