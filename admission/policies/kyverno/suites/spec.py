"""A kyverno-test.yaml, older spellings included."""

from typing import Self

from pydantic import Field, model_validator

from admission.documents.lax_schema import LaxFile, LaxSpec, Text
from admission.policies.evaluation import Verdict
from admission.values import Json, JsonObject


class ResourceSpec(LaxSpec):
    group: str = ""
    version: str = ""
    kind: str = ""
    namespace: Text = ""
    subresource: str = ""
    name: Text


class Expectation(LaxSpec):
    """One entry of a test's `results`. `resource`, `status` and `patchedResource` are older spellings."""

    policy: Text
    rule: Text = ""
    kind: str = ""
    namespace: Text = ""
    resources: tuple[Text, ...] = ()
    resource: Text = ""
    resource_specs: tuple[ResourceSpec, ...] = ()
    result: Verdict | None = None
    status: Verdict | None = None
    patched_resources: str = ""
    patched_resource: str = ""
    generated_resource: str = ""
    clone_source_resource: str = ""
    is_validating_admission_policy: bool = False
    is_mutating_admission_policy: bool = False
    is_validating_policy: bool = False
    is_mutating_policy: bool = False
    is_generating_policy: bool = False
    is_image_validating_policy: bool = False
    is_deleting_policy: bool = False

    @model_validator(mode="after")
    def _expects_one_thing(self) -> Self:
        if not (self.result or self.status):
            raise ValueError("the field 'result' is missing; give pass, fail, warn, error or skip")
        if self.result and self.status and self.result != self.status:
            raise ValueError("'result' and its older spelling 'status' differ; remove 'status'")
        return self

    @property
    def expected(self) -> str:
        return str(self.result or self.status)

    @property
    def patched_file(self) -> str:
        return self.patched_resources or self.patched_resource

    @property
    def policy_kind(self) -> str:
        """The kind that the entry's flags name, without any `Namespaced`."""
        flags = {
            "ValidatingAdmissionPolicy": self.is_validating_admission_policy,
            "MutatingAdmissionPolicy": self.is_mutating_admission_policy,
            "ValidatingPolicy": self.is_validating_policy,
            "MutatingPolicy": self.is_mutating_policy,
            "GeneratingPolicy": self.is_generating_policy,
            "ImageValidatingPolicy": self.is_image_validating_policy,
        }
        return next((kind for kind, flagged in flags.items() if flagged), "")


class CheckMatch(LaxSpec):
    resource: Json = None
    policy: Json = None
    rule: Json = None


class CheckSpec(LaxSpec):
    """One entry of a test's `checks`. Every part is an assertion tree."""

    match: CheckMatch = Field(default_factory=CheckMatch)
    assertion: Json = Field(None, alias="assert")
    error: Json = None


class SuiteFile(LaxFile):
    """A kyverno-test.yaml. Its paths start at its own folder."""

    name: Text = ""
    policies: tuple[str, ...] = Field(min_length=1)
    exceptions: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    json_payload: str = ""
    target_resources: tuple[str, ...] = ()
    param_resources: tuple[str, ...] = ()
    cluster_resources: tuple[str, ...] = ()
    context: str = ""
    variables: str = ""
    values: JsonObject | None = None
    userinfo: str = ""
    checks: tuple[CheckSpec, ...] = ()
    results: tuple[Expectation, ...] = ()
