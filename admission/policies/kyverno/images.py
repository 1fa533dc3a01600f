"""The `images` variable: the images of a workload's containers, or those that `imageExtractors` find."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from admission.cluster.door import Door
from admission.errors import EvaluationError
from admission.images.reference import parse_reference
from admission.policies.kyverno.site import Site
from admission.policies.kyverno.spec import ImageExtractor
from admission.review import Review
from admission.values import Json, JsonObject, Path, dig_map, format_path
from admission.workloads import TEMPLATE_PATHS_BY_KIND, containers

FindImages = Callable[[Review, Door], JsonObject]


def images_of(review: Review) -> JsonObject:
    """By container list and container name."""
    found: JsonObject = {}
    if (template := TEMPLATE_PATHS_BY_KIND.get(review.route.kind)) is not None:
        for path, container in containers(dig_map(review.subject, *template)):
            if _is_set(image := container.get("image")):
                described = _describe(image, (*template, *path, "image"))
                found.setdefault(str(path[1]), {})[str(container.get("name"))] = described
    return found


def compile_extractors(by_kind: Mapping[str, Sequence[ImageExtractor]], site: Site) -> FindImages:
    """A kind with extractors has only the images that they find."""
    compiled = {
        kind: [(one.name, _extractor(one, site.at(kind, index))) for index, one in enumerate(extractors)]
        for kind, extractors in by_kind.items()
    }

    def find(review: Review, door: Door) -> JsonObject:
        if review.route.kind not in compiled:
            return images_of(review)
        found: JsonObject = {}
        for name, extract in compiled[review.route.kind]:
            for key, described in extract(review.subject, door):
                found.setdefault(name, {})[key] = described
        return found

    return find


def _extractor(spec: ImageExtractor, site: Site) -> Callable[[Json, Door], Iterator[tuple[str, JsonObject]]]:
    steps = [step.strip() for step in spec.path.split("/") if step.strip()]
    field = spec.value or steps.pop()
    reshape = site.search(spec.jmes_path, "jmesPath").search if spec.jmes_path else None

    def extract(resource: Json, door: Door) -> Iterator[tuple[str, JsonObject]]:
        for path, holder in _maps_at(resource, steps, ()):
            if not _is_set(image := holder.get(field)):
                continue
            described = _describe(reshape(image, {}, door) if reshape else image, (*path, field))
            key = holder.get(spec.key) if spec.key else described["jsonPointer"]
            if type(key) is not str:
                raise EvaluationError(f"{format_path(path)}: the image's key {spec.key!r} is not text")
            yield key, described

    return extract


def _maps_at(value: Json, steps: Sequence[str], path: Path) -> Iterator[tuple[Path, JsonObject]]:
    if steps and steps[0] == "*" and isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _maps_at(child, steps[1:], (*path, key))
    elif type(value) is dict and steps:
        yield from _maps_at(value.get(steps[0]), steps[1:], (*path, steps[0]))
    elif type(value) is dict:
        yield path, value
    elif value is not None:
        raise EvaluationError(f"{format_path(path)}: the image extractor's path does not fit this value")


def _is_set(image: Json) -> bool:
    return type(image) is str and bool(image.strip())


def _describe(image: Json, path: Path) -> JsonObject:
    try:
        fields = parse_reference(image if type(image) is str else "").fields()
    except ValueError as error:
        raise EvaluationError(f"{format_path(path)}: {error}") from None
    return fields | {"jsonPointer": "".join(f"/{part}" for part in path)}
