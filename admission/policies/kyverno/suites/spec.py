"""A kyverno-test.yaml, older spellings included."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from admission.documents.lax_schema import LaxFile, LaxSpec, Text
from admission.policies.evaluation import Verdict
from admission.policies.kyverno.spec import exactly_one
from admission.values import Json, JsonObject


def _upper(value: Json) -> Json:
    return value.upper() if type(value) is str else value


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
    operation: Annotated[Literal["", "CREATE", "UPDATE", "DELETE", "CONNECT"], BeforeValidator(_upper)] = ""
    fail_on_missing_resources: bool = False
    """Changes nothing: a resource that is missing is always wrong."""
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
            "DeletingPolicy": self.is_deleting_policy,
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


class Response(LaxSpec):
    status_code: int = Field(200, ge=100, le=599)
    body: Json = None


class CallResponse(LaxSpec):
    """What a service answers at `url`, or the apiserver at `urlPath`. With no `method`, to any."""

    url: str = Field("", pattern=r"^(https?://[^/].*)?$")
    url_path: str = Field("", pattern=r"^(/.*)?$")
    method: Annotated[Literal["", "GET", "POST", "PUT"], BeforeValidator(_upper)] = ""
    response: Response

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        exactly_one(self, "url", "url_path")
        return self


class Projection(LaxSpec):
    name: Text = Field(min_length=1)
    path: str = Field(min_length=1)


class GivenEntry(LaxSpec):
    """What a GlobalContextEntry holds."""

    name: Text = Field(min_length=1)
    data: Json = None
    resources: tuple[JsonObject, ...] | None = None
    resource_files: tuple[str, ...] | None = None
    field_path: str = ""
    projections: tuple[Projection, ...] = ()

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.data is None) == (self.resources is None and self.resource_files is None):
            raise ValueError("give either data, or resources or resourceFiles")
        return self


class SuiteFile(LaxFile):
    """A kyverno-test.yaml. Its paths start at its own folder."""

    name: Text = ""
    policies: tuple[str, ...] = Field(min_length=1)
    exceptions: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    json_payload: str = ""
    json_payloads: tuple[str, ...] = ()
    http_payloads: tuple[str, ...] = ()
    envoy_payloads: tuple[str, ...] = ()
    api_call_responses: tuple[CallResponse, ...] = ()
    global_context_entries: tuple[GivenEntry, ...] = ()
    target_resources: tuple[str, ...] = ()
    param_resources: tuple[str, ...] = ()
    cluster_resources: tuple[str, ...] = ()
    context: str = ""
    variables: str = ""
    values: JsonObject | None = None
    userinfo: str = ""
    checks: tuple[CheckSpec, ...] = ()
    results: tuple[Expectation, ...] = ()

    @field_validator("http_payloads", "envoy_payloads")
    @classmethod
    def _is_admission(cls, payloads: tuple[str, ...]) -> tuple[str, ...]:
        if payloads:
            raise ValueError("payloads of HTTP and Envoy are not supported, since they are no admission")
        return payloads
