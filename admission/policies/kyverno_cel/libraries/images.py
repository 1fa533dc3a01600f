"""Kyverno's image and image data libraries."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from admission.base.errors import EvaluationError, LookupFailed
from admission.cluster.door import Door
from admission.images.checking import registries_of
from admission.images.queries import ImageData, RegistryAccess
from admission.images.reference import DEFAULT_REGISTRY, Reference, parse_reference
from admission.languages.cel import CallSite, Library, Opaque
from admission.languages.cel.library import succeeds
from admission.languages.kubernetes_cel.activation import Activation
from admission.values import JsonObject

library = Library()
namespaced_library = Library()


@dataclass(frozen=True, slots=True)
class Image(Opaque):
    reference: Reference

    type_name = "kyverno.image"


@library.function("parseImageReference", str, returns=Image, pure=True)
@library.function("image", str, returns=Image, pure=True)
def image(text: str) -> Image:
    """As in Kyverno, Docker Hub is `index.docker.io`, and a digest hides the tag."""
    try:
        written = parse_reference(text)
    except ValueError as error:
        raise EvaluationError(str(error)) from None
    registry = "index.docker.io" if written.registry == DEFAULT_REGISTRY else written.registry
    tag = "" if written.digest else written.tag
    return Image(replace(written, registry=registry, path=written.repository, tag=tag))


library.function("isImage", str, returns=bool)(lambda text: succeeds(image, text))
library.method("registry", Image, returns=str)(lambda image: image.reference.registry)
library.method("repository", Image, returns=str)(lambda image: image.reference.path)
library.method("tag", Image, returns=str)(lambda image: image.reference.tag)
library.method("digest", Image, returns=str)(lambda image: image.reference.digest)
library.method("identifier", Image, returns=str)(lambda image: image.reference.digest or image.reference.tag)
library.method("containsDigest", Image, returns=bool)(lambda image: bool(image.reference.digest))


@library.function("image.GetMetadata", str, returns=dict, variables=True, also="image.getMetadata")
def get_metadata(activation: Activation, reference: str) -> JsonObject:
    return metadata(activation.door, reference, RegistryAccess())


@namespaced_library.function("image.GetMetadata", str, returns=dict, variables=True, also="image.getMetadata")
def get_metadata_as_tenant(activation: Activation, reference: str) -> JsonObject:
    return metadata(activation.door, reference, RegistryAccess(activation.review.namespace))


def metadata(door: Door, reference: str, access: RegistryAccess) -> JsonObject:
    data: JsonObject | None = door.ask(ImageData(reference, access))
    if data is None:
        raise LookupFailed(f"the image {reference[:200]!r} was not found")
    return {"config": data.get("configData")} | data


def hosts(calls: Iterable[CallSite]) -> set[str]:
    return registries_of(str(call.args[0]) for call in calls if call.function == "image.GetMetadata")
