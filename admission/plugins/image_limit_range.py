"""Refuses an image that is larger than its namespace's LimitRanges allow.

The limit is `max.storage` of an item with `type: openshift.io/Image`, which plain Kubernetes stores too. An
image's size is that of its distinct layers, as stored, and its config. One of exactly the limit passes, and
metadata that cannot be read is the step's error.

Differences from upstream:

- Upstream checks only pushes, as ImageStreamMappings, and plain Kubernetes has none. So where a namespace
  has such a limit, the new images of its Pods are checked too, with sizes from their registries.
- Of an image for several platforms, that for linux/amd64 is measured. A tag is measured as it is now: to
  keep it from moving, pin it with openshift.io/ImagePolicy.
"""

from collections.abc import Iterator

import orjson
from pydantic import Field

from admission.base.errors import EvaluationError
from admission.cluster.door import Door
from admission.documents.schema import Spec
from admission.images.checking import Located, each_judged, registries_of, with_pod_secrets
from admission.images.queries import ImageData, RegistryAccess
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.kube.workloads import containers
from admission.plugin import Plugin
from admission.plugins.kit.limit_ranges import LIMIT_RANGES, bounds, limit_ranges
from admission.plugins.kit.paths import IMAGES, in_containers
from admission.plugins.kit.pods import CREATE, EPHEMERAL_CONTAINERS, POD_WRITES
from admission.rule import Violation
from admission.targets import Target
from admission.values import Json, JsonObject, dig, dig_list, dig_map, format_path


class Config(Spec):
    check_pods: bool = Field(True, description="Whether Pods' images are held to the limit.")


def check(review: Review, config: Config, door: Door) -> Iterator[Violation]:
    limits = list(bounds(limit_ranges(review, door), "openshift.io/Image", "max", "storage"))
    if not limits:
        return
    source, most = min(limits, key=lambda limit: limit[1])

    def held_to_limit(size: int, place: str) -> Iterator[Violation]:
        if size > most.value():
            cause = f"the image has {size} bytes, but the maximum in the LimitRange {source!r} is {most}"
            yield Violation(cause, place, "use a smaller image")

    if review.route.resource != "pods":
        yield from held_to_limit(_pushed_size(dig_map(review.object, "image")), "image")
        return
    access = with_pod_secrets(RegistryAccess(), review)

    def judge(image: Located) -> Iterator[Violation]:
        if data := door.ask(ImageData(str(image.reference), access)):
            yield from held_to_limit(_manifest_size(data.get("manifest")), format_path(image.path))
        else:
            yield image.violation("is not in its registry", "check the name and the tag")

    yield from each_judged(_new_images(review), judge)


def _new_images(review: Review) -> Iterator[Located]:
    """An image that one container had is new in another."""
    known = [
        (path[1], one.get("name"), one.get("image")) for path, one in containers(review.old_object or {})
    ]
    for path, container in containers(review.subject):
        if (path[1], container.get("name"), container.get("image")) not in known:
            yield Located.of((*path, "image"), container.get("image"))


def _manifest_size(manifest: Json) -> int:
    return _total([*dig_list(manifest, "layers"), dig(manifest, "config")], "digest")


def _pushed_size(image: JsonObject) -> int:
    manifest = _embedded(image.get("dockerImageManifest") or "{}")
    config = len(str(image.get("dockerImageConfig") or "").encode())
    if layers := dig_list(image, "dockerImageLayers"):
        return _total(layers, "name") + (0 if manifest.get("schemaVersion") == 1 else config)
    match manifest.get("schemaVersion"):
        case 2:
            return (
                _total(dig_list(manifest, "layers"), "digest") + config
                if config
                else _manifest_size(manifest)
            )
        case 1:
            steps = (_embedded(dig(one, "v1Compatibility")) for one in dig_list(manifest, "history"))
            pairs = zip(dig_list(manifest, "fsLayers"), steps, strict=False)
            return _total([dig_map(one) | {"size": step.get("Size", 0)} for one, step in pairs], "blobSum")
    return _total([{"size": dig(image, "dockerImageMetadata", "Size")}], "name")


def _embedded(text: Json) -> JsonObject:
    try:
        return dig_map(orjson.loads(text))
    except orjson.JSONDecodeError:
        raise EvaluationError("the image's manifest is not JSON") from None


def _total(blobs: list[Json], identity: str) -> int:
    if not all(type(size := dig(blob, "size")) is int and size >= 0 for blob in blobs):
        raise EvaluationError("the image's metadata does not give its size")
    return sum({str(blob.get(identity) or index): blob["size"] for index, blob in enumerate(blobs)}.values())


PLUGIN = Plugin(
    name="openshift.io/ImageLimitRange",
    summary="Holds images to the size that their namespace's LimitRanges allow.",
    config=Config,
    targets=lambda config: [
        Target(group="image.openshift.io", resource="imagestreammappings", operations=CREATE),
        *((POD_WRITES, EPHEMERAL_CONTAINERS) if config.check_pods else ()),
    ],
    paths=lambda _: IMAGES | in_containers("name") | in_objects("image"),
    reads=lambda _: [LIMIT_RANGES],
    hosts=lambda config: registries_of(["*"] if config.check_pods else []),
    validate=check,
)
