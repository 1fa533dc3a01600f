"""MutatingAdmissionPolicy."""

from pydantic import Field

from admission.documents.document import Document
from admission.documents.schema import parse
from admission.kube.review import Phase
from admission.languages.kubernetes_cel.mutations import compile_mutations
from admission.languages.kubernetes_cel.spec import Mutation, Reinvocation
from admission.policies.native.policy import NativeSpec, bindable
from admission.rule import Program


class MutatingSpec(NativeSpec):
    mutations: tuple[Mutation, ...] = Field(min_length=1)
    reinvocation_policy: Reinvocation = "Never"


def compile_policy(document: Document) -> Program:
    spec = parse(MutatingSpec, document.body.get("spec"), "spec")
    compiler = spec.compiler()
    body = compile_mutations(compiler, spec.mutations, ("spec", "mutations"))
    return bindable(
        document, spec, compiler, body, Phase.MUTATE, reinvoke=spec.reinvocation_policy == "IfNeeded"
    )
