"""MutatingPolicy and NamespacedMutatingPolicy."""

from pydantic import Field

from admission.base.errors import PolicyError
from admission.documents.document import Document
from admission.documents.schema import parse
from admission.kube.review import Phase
from admission.languages.kubernetes_cel.matching import MatchResources
from admission.languages.kubernetes_cel.mutations import compile_mutations
from admission.languages.kubernetes_cel.spec import Mutation, Reinvocation
from admission.policies.kyverno_cel.autogen import Autogen, Switch
from admission.policies.kyverno_cel.mutate_existing import also_on_existing, on_targets
from admission.policies.kyverno_cel.policy import Evaluation, Option, PolicySpec, assemble
from admission.rule import Program


class MutatingAutogen(Autogen):
    mutating_admission_policy: Switch | None = None
    """Asks Kyverno to hand the policy to the apiserver. The result is the same, so it is run here."""


class MutatingEvaluation(Evaluation):
    mutate_existing: Option = Option.model_construct()


class MutatingSpec(PolicySpec):
    mutations: tuple[Mutation, ...] = Field(min_length=1)
    reinvocation_policy: Reinvocation = "Never"
    target_match_constraints: MatchResources = Field(
        default_factory=lambda: MatchResources.model_validate({})
    )
    autogen: MutatingAutogen = Field(default_factory=MutatingAutogen.model_construct)
    evaluation: MutatingEvaluation = Field(default_factory=MutatingEvaluation.model_construct)


def compile_policy(document: Document) -> Program:
    spec = parse(MutatingSpec, document.body.get("spec"), "spec")
    targets, existing = spec.target_match_constraints, spec.evaluation.mutate_existing.enabled
    if targets.rules and not existing:
        cause, fix = "targets are existing objects", "set evaluation.mutateExisting.enabled, or remove this"
        raise PolicyError(cause, fix=fix, path=("spec", "targetMatchConstraints"))
    if targets.rules:
        return on_targets(document, spec, spec.mutations, targets)
    path = ("spec", "mutations")
    program = assemble(
        document,
        spec,
        Phase.MUTATE,
        lambda compiler: compile_mutations(compiler, spec.mutations, path),
        reinvoke=spec.reinvocation_policy == "IfNeeded",
    )
    return also_on_existing(program, document, spec, spec.mutations) if existing else program
