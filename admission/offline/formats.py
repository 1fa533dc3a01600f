"""The files that describe a request's surroundings: values, user info and context, as Kyverno spells them."""

from pydantic import Field

from admission.documents.lax_schema import LaxFile, LaxSpec, Text
from admission.values import Json, JsonObject


class NamedValues(LaxSpec):
    name: Text
    values: JsonObject = Field(default_factory=dict)


class RuleValues(NamedValues):
    foreach_values: dict[str, list[Json]] = Field(default_factory=dict)


class PolicyValues(LaxSpec):
    name: Text
    rules: tuple[RuleValues, ...] = ()
    resources: tuple[NamedValues, ...] = ()


class NamespaceLabels(LaxSpec):
    name: Text
    labels: dict[str, Text] = Field(default_factory=dict)


class ApiResource(LaxSpec, extra="ignore"):
    name: str = ""
    group: str = ""
    version: str = ""
    kind: str = ""


class Subresource(LaxSpec):
    subresource: ApiResource
    parent_resource: ApiResource


class Values(LaxFile):
    global_values: JsonObject = Field(default_factory=dict)
    policies: tuple[PolicyValues, ...] = ()
    namespace_selector: tuple[NamespaceLabels, ...] = ()
    namespaces: tuple[JsonObject, ...] = ()
    subresources: tuple[Subresource, ...] = ()


class User(LaxSpec):
    username: Text = ""
    uid: Text = ""
    groups: tuple[Text, ...] = ()
    extra: dict[str, tuple[Text, ...]] = Field(default_factory=dict)


class UserInfo(LaxFile):
    roles: tuple[Text, ...] = ()
    cluster_roles: tuple[Text, ...] = ()
    user_info: User = Field(default_factory=User)


class ContextSpec(LaxSpec):
    resources: tuple[JsonObject, ...] = ()
    images: tuple[JsonObject, ...] = ()
    crds: tuple[str, ...] = ()
    """Paths of files with CustomResourceDefinitions."""


class Context(LaxFile):
    """A Context or a ClusterResource."""

    spec: ContextSpec = Field(default_factory=ContextSpec)
