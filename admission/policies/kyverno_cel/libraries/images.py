"""Kyverno's image and image data libraries."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from admission.cel import CallSite, Library, Opaque
from admission.cel.library import succeeds
from admission.cluster.queries import ImageData
from admission.errors import EvaluationError, LookupFailed
from admission.images.reference import DEFAULT_REGISTRY, Reference, parse_reference
from admission.policies.cel.activation import Activation
from admission.values import JsonObject

library = Library()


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


@library.function("image.GetMetadata", str, returns=dict, variables=True)
def get_metadata(activation: Activation, reference: str) -> JsonObject:
    data: JsonObject | None = activation.door.ask(ImageData(reference))
    if data is None:
        raise LookupFailed(f"the image {reference[:200]!r} was not found")
    return {"config": data.get("configData")} | data


def hosts(calls: Iterable[CallSite]) -> Iterator[str]:
    for call in calls:
        if call.function == "image.GetMetadata":
            known = type(call.args[0]) is str and succeeds(image, call.args[0])
            yield parse_reference(call.args[0]).registry if known else "*"
