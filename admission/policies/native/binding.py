"""Bindings: where a native policy applies, with which params, and how strictly."""

from admission.base.errors import PolicyError
from admission.documents.document import Document
from admission.documents.schema import Spec, parse
from admission.languages.kubernetes_cel.matching import MatchResources
from admission.languages.kubernetes_cel.spec import Action, ParamRef
from admission.policies.native.descriptor import FAMILY
from admission.rule import Companion


class BindingSpec(Spec):
    policy_name: str
    param_ref: ParamRef | None = None
    match_resources: MatchResources | None = None


class ValidatingBindingSpec(BindingSpec):
    validation_actions: tuple[Action, ...] = ()


def compile_binding(document: Document) -> Companion:
    model = ValidatingBindingSpec if document.kind.startswith("Validating") else BindingSpec
    spec = parse(model, document.body.get("spec"), "spec")
    warnings = spec.match_resources.warnings(("spec", "matchResources")) if spec.match_resources else ()
    if isinstance(spec, ValidatingBindingSpec):
        path = ("spec", "validationActions")
        if {"Deny", "Warn"} <= set(spec.validation_actions):
            raise PolicyError("Deny and Warn cannot be used together", fix="keep one of them", path=path)
        if not spec.validation_actions:
            fix = "give Deny, Warn or Audit"
            warnings += (PolicyError("the binding has no action, so it denies", fix=fix, path=path),)
    identity = FAMILY.identify(document)
    policy = identity._replace(kind=document.kind.removesuffix("Binding"), name=spec.policy_name)
    return Companion(identity, spec, warnings, policy)
