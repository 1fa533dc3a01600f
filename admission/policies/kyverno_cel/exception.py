"""The PolicyException of policies.kyverno.io."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from admission.cluster.door import Door
from admission.documents.document import Document
from admission.documents.identity import Identity
from admission.documents.schema import Spec, parse
from admission.kube.object_sets import ObjectSet
from admission.kube.read_paths import joined
from admission.kube.review import Review
from admission.kube.workloads import TEMPLATE_PATHS
from admission.languages.kubernetes_cel.activation import Activation
from admission.languages.kubernetes_cel.compiler import Compiler
from admission.languages.kubernetes_cel.conditions import MatchConditions, compile_conditions
from admission.languages.kubernetes_cel.spec import NamedExpression
from admission.policies.exception_terms import Terms, annotated_terms, parse_end
from admission.policies.kyverno_cel.autogen import CONTROLLERS
from admission.policies.kyverno_cel.descriptor import FAMILY
from admission.policies.kyverno_cel.libraries import KYVERNO, reads_of
from admission.policies.kyverno_cel.libraries.expectations import expectations_in
from admission.policies.kyverno_cel.modes import EvaluationMode
from admission.rule import Exemption, Match
from admission.values import JsonObject

_OBJECTS = ("object", "oldObject")
_TEMPLATES = ("template", "jobTemplate")
_PATHS = {(one.group, one.resource): TEMPLATE_PATHS[one.group, one.kind] for one in CONTROLLERS.values()}
_EQUALITY = r"""\s*(?:object\.metadata|request)\.(name|namespace)\s*==\s*(?:'([\w.:-]+)'|"([\w.:-]+)")\s*"""


class PolicyRef(Spec):
    name: str = Field(min_length=1)
    kind: str = Field(min_length=1)


class ExceptionSpec(Spec):
    policy_refs: tuple[PolicyRef, ...] = Field(min_length=1)
    match_conditions: tuple[NamedExpression, ...] = Field((), max_length=64)
    images: tuple[str, ...] = ()
    allowed_values: tuple[str, ...] = ()
    report_result: Literal["skip", "pass"] = "skip"
    expires_at: Annotated[datetime, BeforeValidator(parse_end)] | None = None
    properties: dict[str, str] = Field(default_factory=dict)
    evaluation_mode: EvaluationMode | None = None
    """Without one, it lifts requests and JSON payloads alike."""


@dataclass(frozen=True, slots=True)
class Allowance:
    """What an exception hands to a policy that still runs. An empty one lifts all, and reports a pass."""

    images: tuple[str, ...] = ()
    allowed: tuple[str, ...] = ()

    def __add__(self, other: "Allowance") -> "Allowance":
        return Allowance(self.images + other.images, self.allowed + other.allowed)

    def values(self) -> JsonObject:
        """The variable `exceptions`."""
        return {"allowedImages": list(self.images), "allowedValues": list(self.allowed)}


def compile_exception(document: Document) -> Exemption:
    spec = parse(ExceptionSpec, document.body.get("spec"), "spec")
    compiler = Compiler(KYVERNO)
    match = _conditions(spec, compiler)
    named = {(document.group, ref.kind, ref.name) for ref in spec.policy_refs}

    def covers(step: str, policy: Identity | None, rule: str) -> bool:
        return policy is not None and (policy.group, policy.kind, policy.name) in named

    partial = spec.images or spec.allowed_values or spec.report_result == "pass"
    detail = Allowance(spec.images, spec.allowed_values) if partial else None
    terms = _terms(document, spec)
    exemption = Exemption(
        FAMILY.identify(document),
        covers,
        match,
        terms.ends,
        terms.reason,
        terms.owner,
        detail,
        paths=match.paths,
        reads=match.reads,
        warnings=terms.warnings,
        objects=(_object_set(spec),),
    )
    # Conditions that name a template are written for controllers already.
    if any(compiler.reads_path(name, "spec", field) for name in _OBJECTS for field in _TEMPLATES):
        return exemption
    return replace(exemption, extended=_through_templates(spec, exemption))


def _object_set(spec: ExceptionSpec) -> ObjectSet:
    """Only plain tests of the name and the namespace are understood. Any other condition is quoted."""
    fixed, others = dict[str, tuple[str, ...]](), list[str]()
    for condition in spec.match_conditions:
        tests = [re.fullmatch(_EQUALITY, part) for part in condition.expression.split("&&")]
        if all(tests):
            fixed |= {test[1]: (test[2] or test[3],) for test in tests if test}
        else:
            others.append(f"({' '.join(condition.expression.split())})")
    return ObjectSet((), fixed.get("namespace", ()), fixed.get("name", ()), conditions=tuple(others))


def _terms(document: Document, spec: ExceptionSpec) -> Terms:
    """The properties are free, but the CRD suggests these three."""
    reason, ticket = (spec.properties.get(name, "") for name in ("reason", "ticket"))
    return annotated_terms(
        document,
        reason=f"{reason} ({ticket})" if reason and ticket else reason or ticket,
        owner=spec.properties.get("owner") or spec.properties.get("approved-by", ""),
        ends=spec.expires_at,
    )


def _conditions(spec: ExceptionSpec, compiler: Compiler) -> MatchConditions:
    conditions = compile_conditions(compiler, spec.match_conditions, ("spec", "matchConditions"))
    compiler.finish()
    expectations, mode = expectations_in(compiler.programs), spec.evaluation_mode

    def unmet(activation: Activation) -> str | None:
        if mode and (mode == "JSON") == bool(activation.review.route.resource):
            return f"the exception is for the mode {mode}"
        activation.update(expectations)
        return conditions(activation)

    return MatchConditions(unmet, reads_of(compiler, ""), compiler.needs_user, compiler.paths)


def _through_templates(spec: ExceptionSpec, for_pods: Exemption) -> Exemption:
    by_path = {path: _conditions(spec, Compiler(KYVERNO, path)) for path in set(_PATHS.values())}
    by_resource: dict[tuple[str, str], Match] = {key: by_path[path] for key, path in _PATHS.items()}

    def match(review: Review, door: Door) -> str | None:
        return by_resource.get((review.route.group, review.route.resource), for_pods.match)(review, door)

    paths = joined((for_pods.paths, *(one.paths for one in by_path.values())))
    return replace(for_pods, match=match, paths=paths)
