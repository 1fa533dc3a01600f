"""The parts of an ImagePolicyConfig, and what each condition asks of an image."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, model_validator

from admission.base.errors import suggest
from admission.documents.schema import Spec
from admission.images.reference import DEFAULT_REGISTRY, DOCKER_HUB, Reference, parse_reference
from admission.kube.selectors import LabelSelector
from admission.plugins.kit.openshift import BUILD_GROUP, GroupResource
from admission.plugins.kit.pod_makers import POD_PATHS
from admission.values import JsonObject

Resolution = Literal["RequiredRewrite", "Required", "AttemptRewrite", "Attempt", "DoNotAttempt"]

GROUP_OF = {name: group for group, name in POD_PATHS} | dict.fromkeys(("builds", "buildconfigs"), BUILD_GROUP)
"""The resources whose images can be found."""


class Metadata(NamedTuple):
    """What is known of a resolved image."""

    digest: str
    labels: JsonObject
    annotations: JsonObject
    docker_labels: JsonObject


def registry_name(host: str) -> str:
    """One spelling for each registry."""
    host = host.lower().removesuffix(":443")
    return DEFAULT_REGISTRY if not host or host in DOCKER_HUB else host


Registry = Annotated[str, AfterValidator(registry_name)]


class Resource(GroupResource):
    @property
    def names(self) -> set[str]:
        """Older files have workloads and builds in the core group, or in `extensions`."""
        if self.resource == "*":
            return {name for name, group in GROUP_OF.items() if group == self.group}
        return {self.resource} if self.group in ("", "extensions", GROUP_OF.get(self.resource)) else set()

    @model_validator(mode="after")
    def _has_images(self) -> Self:
        if not self.names & GROUP_OF.keys():
            known = (f"{name}.{group}".removesuffix(".") for name, group in GROUP_OF.items())
            given = f"{self.resource}.{self.group}".removesuffix(".")
            raise ValueError(f"the images of {given!r} cannot be found; {suggest(given, known)}")
        return self


class ResolutionRule(Spec):
    target_resource: Resource = Field(description="The resource; `*` for all of its group.")
    local_names: bool = Field(False, description="Accepted. There are no image streams to look names up in.")
    policy: Resolution | None = Field(None, description="For this resource. By default, `resolveImages`.")


class Pair(Spec):
    key: str = Field(min_length=1, description="The label's or annotation's key.")
    is_set: bool = Field(False, alias="set", description="Any value will do.")
    value: str = Field("", description="The exact value.")

    @model_validator(mode="after")
    def _one_test(self) -> Self:
        if self.is_set and self.value:
            raise ValueError("`set` matches any value; remove it or `value`")
        return self

    def matches(self, pairs: JsonObject) -> bool:
        return self.key in pairs if self.is_set else pairs.get(self.key, "") == self.value


class ExecutionRule(Spec):
    name: str = Field(min_length=1, description="Unique among the rules.")
    reject: bool = Field(False, description="Whether a match refuses the image, or allows it.")
    on_resources: tuple[Resource, ...] = Field((), description="What it applies to. By default, pods.")
    invert_match: bool = Field(False, description="Match the images that do not meet all conditions.")
    ignore_namespace_override: bool = Field(False, description="Keep Namespaces from switching it off.")
    skip_on_resolution_failure: bool = Field(False, description="Skip it for an unresolved image.")
    match_integrated_registry: bool = Field(False, description="The image is in `integratedRegistries`.")
    match_registries: tuple[Registry, ...] = Field((), description="The image is in one of these.")
    match_image_labels: tuple[LabelSelector, ...] = Field((), description="All must select the image.")
    match_image_annotations: tuple[Pair, ...] = Field((), description="The image has all of these.")
    match_docker_image_labels: tuple[Pair, ...] = Field((), description="Its config has all these labels.")

    @property
    def resources(self) -> set[str]:
        return {name for resource in self.on_resources for name in resource.names} or {"pods"}

    @property
    def needs_metadata(self) -> bool:
        return bool(self.match_image_labels or self.match_image_annotations or self.match_docker_image_labels)

    def fits_registry(self, registry: str, is_integrated: bool) -> bool:
        return (is_integrated or not self.match_integrated_registry) and (
            not self.match_registries or registry in self.match_registries
        )

    def fits_metadata(self, image: Metadata | None) -> bool:
        return (
            image is not None
            and all(selector.matches(image.labels) for selector in self.match_image_labels)
            and all(pair.matches(image.annotations) for pair in self.match_image_annotations)
            and all(pair.matches(image.docker_labels) for pair in self.match_docker_image_labels)
        )


class KnownImage(Spec):
    image: str = Field(
        description="The image as `NAME[:TAG]@DIGEST`. The tag, if any, resolves to the digest."
    )
    labels: dict[str, str] = Field(default_factory=dict, description="For `matchImageLabels`.")
    annotations: dict[str, str] = Field(default_factory=dict, description="For `matchImageAnnotations`.")
    docker_image_labels: dict[str, str] = Field(
        default_factory=dict, description="For `matchDockerImageLabels`."
    )

    @model_validator(mode="after")
    def _has_digest(self) -> Self:
        if not parse_reference(self.image).digest:
            raise ValueError(f"{self.image!r} has no digest; write it as IMAGE@sha256:...")
        return self

    @property
    def metadata(self) -> Metadata:
        digest = parse_reference(self.image).digest
        return Metadata(digest, self.labels, self.annotations, self.docker_image_labels)


def tag_key(image: Reference) -> str:
    """The same for every spelling of a tag."""
    registry = registry_name(image.registry)
    path = image.path.removeprefix("library/") if registry == DEFAULT_REGISTRY else image.path
    return f"{registry}/{path}:{image.tag}"
