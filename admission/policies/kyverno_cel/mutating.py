"""MutatingPolicy and NamespacedMutatingPolicy."""

from dataclasses import replace

from admission.base.errors import PolicyError, Senseless
from admission.documents.document import Document
from admission.documents.schema import parse
from admission.kube.review import Phase
from admission.policies.kyverno_cel.mutate_existing import also_on_existing, on_targets
from admission.policies.kyverno_cel.mutating_spec import MutatingSpec
from admission.policies.kyverno_cel.policy import assemble
from admission.rule import Program


def compile_policy(document: Document) -> Program:
    spec = parse(MutatingSpec, document.body.get("spec"), "spec")
    has_targets, existing = spec.target_match_constraints.are_given, spec.evaluation.mutate_existing.enabled
    if (has_targets or spec.target_match_conditions) and not existing:
        cause, fix = "targets are existing objects", "set evaluation.mutateExisting.enabled, or remove this"
        field = "targetMatchConstraints" if has_targets else "targetMatchConditions"
        raise PolicyError(cause, fix=fix, path=("spec", field))
    if has_targets:
        return on_targets(document, spec)
    reinvocation = spec.reinvocation_policy
    program = assemble(document, spec, Phase.MUTATE, spec.compile_mutations, reinvocation=reinvocation)
    if existing:
        return also_on_existing(program, document, spec)
    if spec.evaluation.admission.enabled or spec.evaluation.mode == "JSON":
        return program
    cause, fix = "the policy never changes anything in a cluster", "enable admission or mutateExisting"
    return replace(
        program, warnings=(*program.warnings, Senseless(cause, fix=fix, path=("spec", "evaluation")))
    )
