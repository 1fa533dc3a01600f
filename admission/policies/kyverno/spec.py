"""The fields of Kyverno's ClusterPolicy and Policy, including those that only an export holds."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from admission.documents.schema import Spec
from admission.images.spec import RegistryCredentials
from admission.kube.pod_security import Level
from admission.kube.selectors import LabelSelector
from admission.languages.kubernetes_cel.spec import NamedExpression
from admission.rule import FailurePolicy
from admission.values import Json, JsonObject

Action = Literal["Audit", "Enforce", "audit", "enforce"]
Timeout = Annotated[int, Field(ge=1, le=30)]


def exactly_one(model: Spec, *fields: str) -> None:
    """Raises ValueError, as a model's validator should. `fields` are Python's names."""
    given = [field for field in fields if getattr(model, field) not in (None, "", ())]
    if len(given) == 1:
        return
    aliases = [type(model).model_fields[field].alias or field for field in given or fields]
    if given:
        raise ValueError(f"{' and '.join(aliases)} cannot be used together; keep one")
    raise ValueError(f"this needs one of: {', '.join(aliases)}")


class Resources(Spec):
    kinds: tuple[str, ...] = ()
    name: str = ""
    names: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    annotations: dict[str, str] | None = None
    selector: LabelSelector | None = None
    namespace_selector: LabelSelector | None = None
    operations: tuple[Literal["CREATE", "UPDATE", "DELETE", "CONNECT"], ...] = ()

    @property
    def empty(self) -> bool:
        return self.annotations is None and not any(vars(self).values())


class Subject(Spec):
    kind: Literal["User", "Group", "ServiceAccount"]
    name: str
    namespace: str = ""
    api_group: str = ""


class Filter(Spec):
    resources: Resources = Resources.model_construct()
    subjects: tuple[Subject, ...] = ()
    roles: tuple[str, ...] = ()
    cluster_roles: tuple[str, ...] = ()

    @property
    def names_users(self) -> bool:
        return bool(self.subjects or self.roles or self.cluster_roles)

    @property
    def empty(self) -> bool:
        return not self.names_users and self.resources.empty


class Selection(Filter):
    """`match` or `exclude`: `any`, `all`, or the older form with one filter's fields in their place."""

    any_of: tuple[Filter, ...] = Field(default=(), alias="any")
    all_of: tuple[Filter, ...] = Field(default=(), alias="all")

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if bool(self.any_of) + bool(self.all_of) + (not self.resources.empty) > 1:
            raise ValueError("any, all and resources cannot be used together; keep one")
        return self

    @property
    def filters(self) -> tuple[Filter, ...]:
        return self.any_of or self.all_of or (() if self.empty else (self,))


class Condition(Spec):
    key: Json = None
    operator: str
    value: Json = None
    message: str = ""


class ConditionBlock(Spec):
    any_of: list[Condition] | None = Field(None, alias="any")
    all_of: list[Condition] | None = Field(None, alias="all")


WrittenConditions: TypeAlias = Annotated[
    Annotated[ConditionBlock, Tag("<block>")] | Annotated[list[Condition], Tag("<list>")],
    Discriminator(lambda written: "<list>" if type(written) is list else "<block>"),
]


class Pair(Spec):
    key: str
    value: Json


class Header(Spec):
    key: str
    value: str


class Service(Spec):
    url: str = Field(min_length=1)
    headers: tuple[Header, ...] = ()
    ca_bundle: str = ""


class Call(Spec):
    url_path: str = ""
    service: Service | None = None
    method: Literal["GET", "POST"] = "GET"
    data: tuple[Pair, ...] = ()

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        exactly_one(self, "url_path", "service")
        return self


class ContextCall(Call):
    jmes_path: str = ""
    default: Json = None


class ConfigMapReference(Spec):
    name: str = Field(min_length=1)
    namespace: str = ""


class Variable(Spec):
    value: Json = None
    jmes_path: str = ""
    default: Json = None


class GlobalReference(Spec):
    name: str = Field(min_length=1)
    jmes_path: str = ""


class ImageRegistry(Spec):
    reference: str = Field(min_length=1)
    jmes_path: str = ""
    image_registry_credentials: RegistryCredentials | None = None


class ContextEntry(Spec):
    name: str = Field(min_length=1)
    variable: Variable | None = None
    config_map: ConfigMapReference | None = None
    api_call: ContextCall | None = None
    global_reference: GlobalReference | None = None
    image_registry: ImageRegistry | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        exactly_one(self, "variable", "config_map", "api_call", "global_reference", "image_registry")
        return self


class Guarded(Spec):
    """What a rule and each of its loops can declare."""

    context: tuple[ContextEntry, ...] = ()
    preconditions: WrittenConditions | None = None


class Loop(Guarded):
    source: str = Field(alias="list", min_length=1)


class Deny(Spec):
    conditions: WrittenConditions | None = None


class Checks(Spec):
    pattern: Json = None
    any_pattern: list[Json] | None = None
    deny: Deny | None = None
    foreach: tuple["ValidationLoop", ...] = ()


class ValidationLoop(Loop, Checks):
    element_scope: bool | None = None


class Exclusion(Spec):
    control_name: str
    images: tuple[str, ...] = ()
    restricted_field: str = ""
    values: tuple[str, ...] = ()


class PodSecurity(Spec):
    level: Level
    version: str = "latest"
    exclude: tuple[Exclusion, ...] = ()


class Override(Spec):
    action: Action
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None


class Validation(Checks):
    message: str = ""
    failure_action: Action | None = None
    failure_action_overrides: tuple[Override, ...] = ()
    allow_existing_violations: bool = True
    pod_security: PodSecurity | None = None
    cel: JsonObject | None = None
    manifests: Json = None
    assertion: JsonObject | None = Field(None, alias="assert")

    @field_validator("assertion")
    @classmethod
    def _empty_is_absent(cls, tree: JsonObject | None) -> JsonObject | None:
        return tree or None


class Patches(Spec):
    patch_strategic_merge: Json = None
    patches_json6902: str = ""
    foreach: tuple["MutationLoop", ...] = ()

    def loops(self) -> Iterator["MutationLoop"]:
        """At every depth."""
        for loop in self.foreach:
            yield loop
            yield from loop.loops()


class MutationLoop(Loop, Patches):
    order: Literal["Ascending", "Descending"] | None = None


class Reference(Spec):
    api_version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""


class MutationTarget(Reference, Guarded):
    kind: str = Field(min_length=1)
    selector: LabelSelector | None = None


class Mutation(Patches):
    targets: tuple[MutationTarget, ...] = ()
    mutate_existing_on_policy_update: bool | None = None


class Clone(Spec):
    namespace: str = ""
    name: str = ""


class CloneList(Spec):
    namespace: str = ""
    kinds: tuple[str, ...] = ()
    selector: LabelSelector | None = None


class Pattern(Reference):
    data: Json = None
    clone: Clone = Field(default_factory=Clone)
    clone_list: CloneList = Field(default_factory=CloneList)


class GenerationLoop(Loop, Pattern):
    pass


class Generation(Pattern):
    foreach: tuple[GenerationLoop, ...] = ()
    synchronize: bool = False
    generate_existing: bool | None = None
    orphan_downstream_on_policy_delete: bool = False


class ImageExtractor(Spec):
    path: str = Field(pattern="[^/ ]")
    name: str = "custom"
    key: str = ""
    value: str = ""
    jmes_path: str = ""


class RuleSpec(Guarded):
    name: str = Field(min_length=1)
    match: Selection
    exclude: Selection = Selection.model_construct()
    cel_preconditions: tuple[NamedExpression, ...] = ()
    image_extractors: dict[str, tuple[ImageExtractor, ...]] = Field(default_factory=dict)
    report_properties: dict[str, str] = Field(default_factory=dict)
    skip_background_requests: bool = True
    validation: Validation | None = Field(None, alias="validate")
    mutation: Mutation | None = Field(None, alias="mutate")
    generation: Generation | None = Field(None, alias="generate")
    verify_images: tuple[JsonObject, ...] = ()


class WebhookConfiguration(Spec):
    failure_policy: FailurePolicy | None = None
    timeout_seconds: Timeout | None = None
    match_conditions: tuple[NamedExpression, ...] = ()


class PolicySpec(Spec):
    rules: tuple[RuleSpec, ...] = ()
    apply_rules: Literal["All", "One"] = "All"
    admission: bool = True
    background: bool = True
    emit_warning: bool = False
    validation_failure_action: Action = "Audit"
    validation_failure_action_overrides: tuple[Override, ...] = ()
    failure_policy: FailurePolicy = FailurePolicy.FAIL
    webhook_timeout_seconds: Timeout | None = None
    webhook_configuration: WebhookConfiguration = Field(default_factory=WebhookConfiguration)
    schema_validation: bool | None = None
    mutate_existing_on_policy_update: bool = False
    generate_existing: bool = False
    generate_existing_on_policy_update: bool | None = None
    use_server_side_apply: bool = False
