"""The fields that Kubernetes defined for its CEL policies, and that Kyverno took over."""

from typing import Literal, Self

from pydantic import Field, model_validator

from admission.documents.schema import Spec
from admission.kube.selectors import LabelSelector

Reason = Literal["Unauthorized", "Forbidden", "Invalid", "RequestEntityTooLarge"]
Action = Literal["Deny", "Warn", "Audit"]
Reinvocation = Literal["Never", "IfNeeded"]


class NamedExpression(Spec):
    """A variable or a match condition."""

    name: str = Field(min_length=1)
    expression: str


class Validation(Spec):
    expression: str
    message: str = ""
    message_expression: str = ""
    reason: Reason | None = None


class AuditAnnotation(Spec):
    key: str = Field(min_length=1)
    value_expression: str


class Patch(Spec):
    expression: str


class Mutation(Spec):
    patch_type: Literal["ApplyConfiguration", "JSONPatch"]
    apply_configuration: Patch | None = None
    json_patch: Patch | None = None

    @model_validator(mode="after")
    def _patch_fits_type(self) -> Self:
        is_patch = self.patch_type == "JSONPatch"
        if (self.json_patch is not None, self.apply_configuration is None) != (is_patch, is_patch):
            field = "jsonPatch" if is_patch else "applyConfiguration"
            raise ValueError(f"the patchType {self.patch_type} takes {field}; give that, and only that")
        return self


class ParamKind(Spec):
    api_version: str = Field(min_length=1)
    kind: str = Field(min_length=1)


class ParamRef(Spec):
    name: str = ""
    namespace: str = ""
    selector: LabelSelector | None = None
    parameter_not_found_action: Literal["Allow", "Deny"] = "Deny"

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.name) == (self.selector is not None):
            raise ValueError("params are found by a name or by a selector; give exactly one of the two")
        return self
