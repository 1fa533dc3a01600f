"""Gives a container an estimated cpu or memory request, where it has neither a request nor a limit.

For each resource the most specific estimate for the image wins: one for its tag and namespace, then its
tag, then its namespace, then any. Changes are listed in the annotation `kubernetes.io/initial-resources`.
No pod is refused.

Differences from upstream:

- **It measures nothing.** Estimates come from the config, so the `ir-*` flags have no counterpart.
- The apiserver's LimitRanger runs before any webhook. A LimitRange's defaults leave nothing to fill.
- Images are parsed in full: a registry may have a port, and `nginx` is `docker.io/library/nginx`.
- A resource that the pod sets in its own `spec.resources` is left alone, as requests could exceed it.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from admission.cluster.door import Door
from admission.documents.schema import Spec
from admission.images.reference import Reference, parse_reference
from admission.kube.quantity import parse_quantity
from admission.kube.review import Review
from admission.plugin import Advice, Changed, Plugin, Yielded
from admission.plugins.kit.paths import RESOURCES, annotations, in_declared_containers, writing
from admission.plugins.kit.pods import NEW_PODS, maps_at
from admission.plugins.kit.resources import ZERO
from admission.values import Json, JsonObject, dig_map, with_value

ANNOTATION = "kubernetes.io/initial-resources"


def _amount(written: Json) -> str:
    if parse_quantity(str(written)) < ZERO:
        raise ValueError("a request cannot be negative")
    return str(written)


Amount = Annotated[str, BeforeValidator(_amount)]


class Estimate(Spec):
    image: str = Field(description="The image, without a tag or digest.")
    tag: str = Field("", description="Empty for any tag. An image with no tag or digest has `latest`.")
    namespace: str = Field("", description="Empty for any namespace.")
    cpu: Amount | None = Field(None, description="The request, such as `100m`.")
    memory: Amount | None = Field(None, description="The request, such as `128Mi`.")

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if ":" in self.image.rpartition("/")[2]:
            raise ValueError("the image has a tag or digest; give its name alone, and the tag in `tag`")
        parse_reference(self.image)
        if self.cpu is None and self.memory is None:
            raise ValueError("this estimates nothing; give cpu, memory or both")
        return self

    def is_for(self, image: Reference, namespace: str) -> bool:
        own = parse_reference(self.image)
        return (
            (own.registry, own.repository) == (image.registry, image.repository)
            and self.tag in ("", image.tag)
            and self.namespace in ("", namespace)
        )


class Config(Spec):
    estimates: tuple[Estimate, ...] = Field((), description="Of two equally specific ones, the first wins.")

    @cached_property
    def most_specific_first(self) -> list[Estimate]:
        return sorted(self.estimates, key=lambda one: (not one.tag, not one.namespace))


def set_requests(review: Review, config: Config, door: Door) -> Iterator[Yielded]:
    if not config.estimates:
        yield Advice("no request is estimated, as the config lists no `estimates`")
    pod, notes = review.subject, []
    for group, noun in (("initContainers", "init container"), ("containers", "container")):
        for path, container in maps_at(review.subject, "spec", group):
            taken = _named_resources(container) | _named_resources(pod["spec"])
            estimated = _estimated(str(container.get("image")), review.namespace, config)
            if added := {name: amount for name, amount in estimated.items() if name not in taken}:
                requests = dig_map(container, "resources", "requests") | added
                pod = with_value(pod, (*path, "resources", "requests"), requests)
                notes.append(f"{', '.join(sorted(added))} request for {noun} {container.get('name')}")
    if notes:
        note = f"Initial Resources plugin set: {'; '.join(notes)}"
        yield Changed(with_value(pod, ("metadata", "annotations", ANNOTATION), note))


def _named_resources(owner: JsonObject) -> set[str]:
    return {*dig_map(owner, "resources", "requests"), *dig_map(owner, "resources", "limits")}


def _estimated(image: str, namespace: str, config: Config) -> dict[str, str]:
    try:
        reference = parse_reference(image)
    except ValueError:
        return {}  # the kubelet reports a bad image
    found: dict[str, str] = {}
    for estimate in config.most_specific_first:
        if estimate.is_for(reference, namespace):
            found = estimate.model_dump(include={"cpu", "memory"}, exclude_none=True) | found
    return found


PLUGIN = Plugin(
    name="InitialResources",
    summary="Fills in missing requests from estimates for each image.",
    config=Config,
    targets=lambda _: [NEW_PODS],
    paths=lambda _: (
        RESOURCES
        | in_declared_containers("name", "image")
        | writing(in_declared_containers("resources") | annotations(ANNOTATION))
    ),
    mutate=set_requests,
    reinvoke=True,
    background=False,
)
