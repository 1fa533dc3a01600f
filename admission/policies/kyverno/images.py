"""The `images` variable: the images of a workload's containers, or those that `imageExtractors` find."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from admission.base.errors import EvaluationError
from admission.base.limits import MAP_BYTES, check_turn
from admission.cluster.door import Door
from admission.images.checking import Located, container_images, is_set
from admission.kube.review import Review
from admission.policies.kyverno.site import Site
from admission.policies.kyverno.spec import ImageExtractor
from admission.values import Json, JsonObject, Path, format_path

Found = tuple[str, str, Located]
"""An image, after the names of its group and of its entry there."""

FindImages = Callable[[Review, Door], JsonObject]
LocateImages = Callable[[Review, Door], Iterator[Found]]


def images_of(review: Review) -> JsonObject:
    """By container list and container name."""
    return _as_variable(_in_containers(review))


def compile_extractors(by_kind: Mapping[str, Sequence[ImageExtractor]], site: Site) -> FindImages:
    locate = compile_locator(by_kind, site)
    return lambda review, door: _as_variable(locate(review, door))


def compile_locator(by_kind: Mapping[str, Sequence[ImageExtractor]], site: Site) -> LocateImages:
    """A kind with extractors has only the images that they find. Two with one name are both listed."""
    compiled = {
        kind: [_extractor(one, site.at(kind, index)) for index, one in enumerate(extractors)]
        for kind, extractors in by_kind.items()
    }

    def locate(review: Review, door: Door) -> Iterator[Found]:
        if review.route.kind not in compiled:
            return _in_containers(review)
        return (found for extract in compiled[review.route.kind] for found in extract(review.subject, door))

    return locate


def _in_containers(review: Review) -> Iterator[Found]:
    for path, container in container_images(review.route.kind, review.subject):
        yield str(path[-3]), str(container.get("name")), Located.of(path, container["image"])


def _extractor(spec: ImageExtractor, site: Site) -> Callable[[Json, Door], Iterator[Found]]:
    steps = [step.strip() for step in spec.path.split("/") if step.strip()]
    field = spec.value or steps.pop()
    reshape = site.search(spec.jmes_path, "jmesPath").search if spec.jmes_path else None

    def extract(resource: Json, door: Door) -> Iterator[Found]:
        for path, holder in _maps_at(resource, steps, ()):
            door.deadline.spend(4 * MAP_BYTES)
            if not is_set(image := holder.get(field)):
                continue
            located = Located.of((*path, field), reshape(image, {}, door) if reshape else image)
            key = holder.get(spec.key) if spec.key else _pointer(located)
            if type(key) is not str:
                raise EvaluationError(f"{format_path(path)}: the image's key {spec.key!r} is not text")
            yield spec.name, key, located

    return extract


def _maps_at(value: Json, steps: Sequence[str], path: Path) -> Iterator[tuple[Path, JsonObject]]:
    check_turn()
    if steps and steps[0] == "*" and isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _maps_at(child, steps[1:], (*path, key))
    elif type(value) is dict and steps:
        yield from _maps_at(value.get(steps[0]), steps[1:], (*path, steps[0]))
    elif type(value) is dict:
        yield path, value
    elif value is not None:
        raise EvaluationError(f"{format_path(path)}: the image extractor's path does not fit this value")


def _as_variable(found: Iterable[Found]) -> JsonObject:
    variable: JsonObject = {}
    for group, key, image in found:
        variable.setdefault(group, {})[key] = image.reference.fields() | {"jsonPointer": _pointer(image)}
    return variable


def _pointer(image: Located) -> str:
    return "".join(f"/{part}" for part in image.path)
