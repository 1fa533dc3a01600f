"""What Kyverno's CEL kinds share: matching, variables, conditions, controllers and exceptions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from admission.cluster.door import Door
from admission.documents.document import Document
from admission.documents.schema import Spec
from admission.policies.cel.activation import Body, activate
from admission.policies.cel.compiler import Compiler
from admission.policies.cel.conditions import guard
from admission.policies.cel.matching import MatchResources
from admission.policies.cel.mutations import acting_only_on_files
from admission.policies.cel.spec import NamedExpression
from admission.policies.kyverno_cel.autogen import Autogen, Switch
from admission.policies.kyverno_cel.exception import Allowance
from admission.policies.kyverno_cel.libraries import environment_for, hosts_of, reads_of
from admission.registry import identify
from admission.review import Phase, Review
from admission.rule import Evaluate, FailurePolicy, Mode, Outcome, Program, Rule, Status
from admission.targets import Target
from admission.values import dig_map

PAYLOADS = Target(group="", version="", resource="", kind="")
"""A JSON payload is a review of no resource at all."""

_EXCEPTED = Outcome(Status.PASS, note="lifted by an exception whose reportResult is pass")


class Evaluation(Spec):
    mode: Literal["Kubernetes", "JSON"] = "Kubernetes"
    admission: Switch = Switch.model_construct()
    background: Switch = Switch.model_construct()


class WebhookConfiguration(Spec):
    timeout_seconds: int | None = Field(None, ge=1, le=30)


class PolicySpec(Spec):
    match_constraints: MatchResources = Field(default_factory=lambda: MatchResources.model_validate({}))
    match_conditions: tuple[NamedExpression, ...] = Field((), max_length=64)
    variables: tuple[NamedExpression, ...] = ()
    failure_policy: FailurePolicy = FailurePolicy.FAIL
    evaluation: Evaluation = Evaluation.model_construct()
    autogen: Autogen = Autogen.model_construct()
    webhook_configuration: WebhookConfiguration = WebhookConfiguration.model_construct()

    @model_validator(mode="after")
    def _matches_something(self) -> Self:
        if self.evaluation.mode == "Kubernetes" and not self.match_constraints.rules:
            raise ValueError("the policy matches nothing; add matchConstraints.resourceRules")
        return self


@dataclass(frozen=True, slots=True)
class _Variant:
    """The policy as compiled for Pods and all else, or for the controllers that share a template path."""

    body: Body
    compiler: Compiler


def assemble(
    document: Document,
    spec: PolicySpec,
    phase: Phase,
    compile_body: Callable[[Compiler], Body],
    *,
    mode: Mode = Mode.ENFORCE,
    message: str = "",
) -> Program:
    """`compile_body` compiles the kind's own part, once for each place that a pod template can have."""
    namespace, scope = identify(document).namespace, spec.match_constraints

    def compile_variant(template_path: tuple[str, ...]) -> _Variant:
        compiler = Compiler(environment_for(namespace), template_path)
        compiler.declare(spec.variables, ("spec", "variables"))
        body = guard(compiler, spec.match_conditions, ("spec", "matchConditions"), compile_body(compiler))
        compiler.finish()
        return _Variant(body, compiler)

    own, for_payloads = compile_variant(()), spec.evaluation.mode == "JSON"
    extensions = {} if for_payloads else dict(spec.autogen.extensions(scope))
    # Such a mutator looks after controllers itself, and extending it would patch a template twice.
    as_written = phase is Phase.MUTATE and any(
        own.compiler.reads_path("object", "spec", field) for field in ("template", "jobTemplate")
    )
    by_path = {path: own if as_written else compile_variant(path) for path in set(extensions.values())}
    variants = {target.resource: by_path[path] for target, path in extensions.items()}
    admits = spec.evaluation.admission.enabled
    rule = Rule(
        "",
        phase,
        (PAYLOADS,) if for_payloads else (*scope.targets, *extensions),
        _evaluator(own, variants, {"exceptions": Allowance().values()}),
        None if for_payloads or extensions else scope.match,
        mode if admits else Mode.AUDIT,
        acting_only_on_files if phase is Phase.MUTATE and not admits else None,
        lambda details: _relaxed(own, variants, details),
        message,
        reads_of(own.compiler, namespace) | scope.reads,
        hosts_of(own.compiler),
        own.compiler.needs_user,
        spec.evaluation.background.enabled and not (own.compiler.needs_user or for_payloads),
    )
    return Program(
        (rule,),
        spec.failure_policy,
        spec.webhook_configuration.timeout_seconds,
        annotations=dig_map(document.body, "metadata", "annotations"),
        warnings=(*scope.warnings(("spec", "matchConstraints")), *spec.autogen.warnings()),
    )


def _evaluator(own: _Variant, variants: Mapping[str, _Variant], values: Mapping[str, Any]) -> Evaluate:
    def evaluate(review: Review, door: Door) -> Outcome:
        variant = variants.get(review.route.resource, own)
        activation = activate(review, door, variant.compiler.variables)
        activation.update(values)
        return variant.body(activation)

    return evaluate


def _relaxed(own: _Variant, variants: Mapping[str, _Variant], details: Sequence[object]) -> Evaluate:
    allowances = [detail for detail in details if isinstance(detail, Allowance)]
    if Allowance() in allowances:
        return lambda review, door: _EXCEPTED
    return _evaluator(own, variants, {"exceptions": sum(allowances, Allowance()).values()})
