"""Where a request holds pods, and which of their fields a rule about images reads."""

from collections.abc import Iterable
from functools import cache

from admission.kube.read_paths import Pattern, ReadPaths, as_pattern
from admission.kube.workloads import CONTAINER_LISTS, IMAGE_FIELDS, PULL_SECRETS, TEMPLATE_PATHS
from admission.languages.path_tracing import Source, Tracer, either, request_at

IMAGE_READS = (*IMAGE_FIELDS, *(f"spec.{group}[].name" for group in CONTAINER_LISTS))


@cache
def in_pods(fields: tuple[str, ...], template_path: Pattern = ()) -> Source:
    """These fields of the pod at `template_path` or, with none, wherever some kind keeps its pod."""
    places: Iterable[Pattern] = (template_path,) if template_path else set(TEMPLATE_PATHS.values())
    return either(request_at("object", *place, *as_pattern(field)) for place in places for field in fields)


def verification_paths(*, has_extractors: bool) -> ReadPaths:
    """An image that an expression finds is pinned wherever the object holds that text."""
    tracer = Tracer()
    tracer.use(in_pods((*IMAGE_READS, PULL_SECRETS)))
    tracer.write(request_at("object") if has_extractors else in_pods(IMAGE_FIELDS))
    return tracer.paths()
