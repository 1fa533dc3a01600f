"""The files of Kyverno's command line: tests, values, user info and context, older spellings included."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from admission.base.errors import Invalid
from admission.documents.document import Document
from admission.documents.schema import Spec, parse
from admission.values import Json, JsonObject

Verdict = Literal["pass", "fail", "warn", "error", "skip"]


def _as_text(value: Json) -> Json:
    return str(value).lower() if type(value) in (bool, int, float) else value


Text = Annotated[str, BeforeValidator(_as_text)]
"""Kyverno reads an unquoted number or boolean as text wherever it wants text."""


class _Part(Spec):
    @model_validator(mode="before")
    @classmethod
    def _any_case(cls, data: Any) -> Any:
        """Go matches field names in any case, and published tests rely on it."""
        if type(data) is not dict:
            return data
        names = {field.alias.lower(): field.alias for field in cls.model_fields.values() if field.alias}
        return {names.get(key.lower(), key): value for key, value in data.items()}


class _File(_Part):
    api_version: str = ""
    kind: str = ""
    metadata: JsonObject = Field(default_factory=dict)


class NamedValues(_Part):
    name: Text
    values: JsonObject = Field(default_factory=dict)


class RuleValues(NamedValues):
    foreach_values: dict[str, list[Json]] = Field(default_factory=dict)


class PolicyValues(_Part):
    name: Text
    rules: tuple[RuleValues, ...] = ()
    resources: tuple[NamedValues, ...] = ()


class NamespaceLabels(_Part):
    name: Text
    labels: dict[str, Text] = Field(default_factory=dict)


class ApiResource(_Part, extra="ignore"):
    name: str = ""
    group: str = ""
    version: str = ""
    kind: str = ""


class Subresource(_Part):
    subresource: ApiResource
    parent_resource: ApiResource


class Values(_File):
    global_values: JsonObject = Field(default_factory=dict)
    policies: tuple[PolicyValues, ...] = ()
    namespace_selector: tuple[NamespaceLabels, ...] = ()
    namespaces: tuple[JsonObject, ...] = ()
    subresources: tuple[Subresource, ...] = ()


class User(_Part):
    username: Text = ""
    uid: Text = ""
    groups: tuple[Text, ...] = ()
    extra: dict[str, tuple[Text, ...]] = Field(default_factory=dict)


class UserInfo(_File):
    roles: tuple[Text, ...] = ()
    cluster_roles: tuple[Text, ...] = ()
    user_info: User = Field(default_factory=User)


class ContextSpec(_Part):
    resources: tuple[JsonObject, ...] = ()
    images: tuple[JsonObject, ...] = ()
    crds: tuple[str, ...] = ()
    """Paths of files with CustomResourceDefinitions."""


class Context(_File):
    """A Context or a ClusterResource."""

    spec: ContextSpec = Field(default_factory=ContextSpec)


class ResourceSpec(_Part):
    group: str = ""
    version: str = ""
    kind: str = ""
    namespace: Text = ""
    subresource: str = ""
    name: Text


class Expectation(_Part):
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


class CheckMatch(_Part):
    resource: Json = None
    policy: Json = None
    rule: Json = None


class CheckSpec(_Part):
    """One entry of a test's `checks`. Every part is an assertion tree."""

    match: CheckMatch = Field(default_factory=CheckMatch)
    assertion: Json = Field(None, alias="assert")
    error: Json = None


class SuiteFile(_File):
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
    values: Values | None = None
    userinfo: str = ""
    checks: tuple[CheckSpec, ...] = ()
    results: tuple[Expectation, ...] = ()


File = TypeVar("File", bound=_File)


def parse_file(model: type[File], document: Document) -> File:
    """Raises Invalid, with each mistake at its file and line."""
    try:
        return parse(model, document.body)
    except Invalid as invalid:
        raise Invalid(map(document.locate, invalid.errors)) from None
