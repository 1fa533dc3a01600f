"""ValidatingAdmissionPolicy."""

from typing import Self

from pydantic import model_validator

from admission.documents.document import Document
from admission.documents.schema import parse
from admission.kube.review import Phase
from admission.languages.kubernetes_cel.spec import AuditAnnotation, Validation
from admission.languages.kubernetes_cel.validations import Style, annotate, compile_validations
from admission.policies.native.policy import NativeSpec, bindable
from admission.rule import Program

_STYLE = Style(reason="Invalid")


class ValidatingSpec(NativeSpec):
    validations: tuple[Validation, ...] = ()
    audit_annotations: tuple[AuditAnnotation, ...] = ()

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not self.validations and not self.audit_annotations:
            raise ValueError("the policy checks nothing; add validations or auditAnnotations")
        return self


def compile_policy(document: Document) -> Program:
    spec = parse(ValidatingSpec, document.body.get("spec"), "spec")
    compiler = spec.compiler()
    body = compile_validations(compiler, spec.validations, ("spec", "validations"), _STYLE)
    body = annotate(compiler, spec.audit_annotations, ("spec", "auditAnnotations"), body)
    return bindable(document, spec, compiler, body, Phase.VALIDATE, _STYLE.summary(spec.validations))
