"""MutatingPolicy and NamespacedMutatingPolicy."""

from pydantic import Field

from admission.documents.document import Document
from admission.documents.schema import Spec, parse
from admission.errors import PolicyError
from admission.policies.cel.mutations import compile_mutations
from admission.policies.cel.spec import Mutation, Reinvocation
from admission.policies.kyverno_cel.autogen import Autogen, Switch
from admission.policies.kyverno_cel.policy import Evaluation, PolicySpec, assemble
from admission.review import Phase
from admission.rule import Program
from admission.values import JsonObject, Path


class MutatingAutogen(Autogen):
    mutating_admission_policy: Switch | None = None
    """Asks Kyverno to hand the policy to the apiserver. The result is the same, so it is run here."""


class MutateExisting(Spec):
    enabled: bool = False


class MutatingEvaluation(Evaluation):
    mutate_existing: MutateExisting = Field(default_factory=MutateExisting.model_construct)


class MutatingSpec(PolicySpec):
    mutations: tuple[Mutation, ...] = Field(min_length=1)
    reinvocation_policy: Reinvocation = "Never"
    target_match_constraints: JsonObject | None = None
    autogen: MutatingAutogen = Field(default_factory=MutatingAutogen.model_construct)
    evaluation: MutatingEvaluation = Field(default_factory=MutatingEvaluation.model_construct)


def compile_policy(document: Document) -> Program:
    spec = parse(MutatingSpec, document.body.get("spec"), "spec")
    if spec.evaluation.mutate_existing.enabled:
        raise _no_existing_objects(("spec", "evaluation", "mutateExisting", "enabled"))
    if spec.target_match_constraints:
        raise _no_existing_objects(("spec", "targetMatchConstraints"))
    path = ("spec", "mutations")
    return assemble(
        document,
        spec,
        Phase.MUTATE,
        lambda compiler: compile_mutations(compiler, spec.mutations, path),
        reinvoke=spec.reinvocation_policy == "IfNeeded",
    )


def _no_existing_objects(path: Path) -> PolicyError:
    fix = "remove this to change only the objects in requests, or keep the policy on Kyverno"
    return PolicyError("changing existing objects is not supported", fix=fix, path=path)
