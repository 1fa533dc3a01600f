"""What both kinds of image policy do: find the images that are new, and resolve each once."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from admission.base.errors import Abort, EvaluationError
from admission.cluster.door import Door
from admission.cluster.hosts import REGISTRY_MARK
from admission.cluster.queries import Read
from admission.images.queries import ImageQuery, Prefetch, RegistryAccess, ResolveImage, VerifyImage
from admission.images.reference import DOCKER_HUB, Reference, parse_reference
from admission.kube.review import Origin, Phase, Review
from admission.kube.workloads import TEMPLATE_PATHS_BY_KIND, containers
from admission.rule import Stage, Violation
from admission.values import Json, JsonObject, Path, dig, dig_list, dig_map, format_path

MAX_IMAGES = 100

Item = TypeVar("Item")
Found = TypeVar("Found")

_REGISTRY = re.compile(r"([\w-]+(\.[\w-]+)+|localhost)(:[0-9]+)?(?=/)")


@dataclass(frozen=True, slots=True)
class Located:
    """An image in the object under review."""

    path: Path
    text: str

    @classmethod
    def of(cls, path: Path, image: Json) -> "Located":
        return cls(path, image if type(image) is str else "")

    @property
    def reference(self) -> Reference:
        try:
            return parse_reference(self.text)
        except ValueError as error:
            raise EvaluationError(f"{format_path(self.path)}: {error}") from None

    def violation(self, cause: str, fix: str = "") -> Violation:
        return Violation(f"the image {self.reference} {cause}", format_path(self.path), fix)

    def is_unchanged(self, review: Review) -> bool:
        """Pinning what already runs would restart it. A scan or a test has no real old object."""
        is_real = review.origin is Origin.APISERVER
        return is_real and _at(review.old_object, self.path) == _at(review.object, self.path)


def readable(images: Iterable[Located], violations: list[Violation]) -> Iterator[Located]:
    """Each of the others is a violation. As an error, it would be a way past a policy that ignores errors."""
    for image in images:
        try:
            parse_reference(image.text)
        except ValueError as error:
            violations.append(Violation(str(error), format_path(image.path)))
        else:
            yield image


def _at(value: Json, path: Path) -> Json:
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        return None
    return value


def container_images(kind: str, resource: JsonObject) -> Iterator[tuple[Path, JsonObject]]:
    """Each container that names an image, with the path of that field."""
    if (template := TEMPLATE_PATHS_BY_KIND.get(kind)) is not None:
        for path, container in containers(dig_map(resource, *template)):
            if is_set(container.get("image")):
                yield (*template, *path, "image"), container


def is_set(image: Json) -> bool:
    return type(image) is str and bool(image.strip())


def spellings(image: Reference, *, exact: bool = False) -> Iterator[str]:
    """The ways to write an image that make a runtime pull the same thing, for patterns to be tried on.

    Unless `exact`, a digest does not hide the tag, so `app:*` covers a pinned image and a bare digest.
    """
    registry = image.registry.lower().removesuffix(":443")
    names = {f"{image.registry}/{image.path}", f"{registry}/{image.path}"}
    if registry in DOCKER_HUB:
        path = image.path.removeprefix("library/")
        paths = (path, f"library/{path}") if "/" not in path else (image.path,)
        names |= {f"{hub}/{one}" for hub in DOCKER_HUB for one in paths}
    endings = [f"@{image.digest}" if image.digest else f":{image.tag}"]
    if image.digest and not exact:
        endings += (f":{image.tag}", f":{image.tag}@{image.digest}")
    return (name + ending for name in names for ending in endings)


def registries_of(patterns: Iterable[str]) -> set[str]:
    """For `Rule.hosts`."""
    return {REGISTRY_MARK + (found[0] if (found := _REGISTRY.match(one)) else "*") for one in patterns}


def secret_reads(secrets: Iterable[str], namespace: str) -> frozenset[Read]:
    """For the validating rule's `reads`, from Secrets written as [NAMESPACE/]NAME.

    A mutator that declares a Secret has its objects left out of the log, and these rules never see one.
    """
    homes = {secret.rpartition("/")[0] or namespace for secret in secrets}
    return frozenset(Read("v1", "secrets", namespace=home) for home in homes if home and "{{" not in home)


def secret_names(secrets: Iterable[str], namespace: str) -> frozenset[str]:
    """For `Rule.secrets`. In a cluster-wide policy a bare name stays bare, since --allow-secret places it."""
    known = (secret for secret in secrets if "{{" not in secret)
    return frozenset(one if "/" in one or not namespace else f"{namespace}/{one}" for one in known)


def with_pod_secrets(access: RegistryAccess, review: Review) -> RegistryAccess:
    template = TEMPLATE_PATHS_BY_KIND.get(review.route.kind)
    listed = () if template is None else dig_list(review.subject, *template, "spec", "imagePullSecrets")
    names = tuple(f"{review.namespace}/{dig(one, 'name')}" for one in listed[:MAX_IMAGES])
    return replace(access, pod_secrets=names)


def prefetch(door: Door, queries: Iterable[ImageQuery]) -> None:
    if len(unasked := tuple(dict.fromkeys(q for q in queries if q not in door.facts.answers))) > 1:
        with suppress(Abort):  # it comes up again for the query that it is about
            door.ask(Prefetch(unasked))


@contextmanager
def noting(errors: list[Exception]) -> Iterator[None]:
    """The other images are still checked: under Ignore, one's error must not let the rest through."""
    try:
        yield
    except (Abort, EvaluationError) as error:
        errors.append(error)


def each_judged(images: Iterable[Item], judge: Callable[[Item], Iterable[Found]]) -> Iterator[Found]:
    """For a plugin. An image's error is raised only if no image is refused."""
    errors: list[Exception] = []
    findings: list[Found] = []
    for image in images:
        with noting(errors):
            findings += judge(image)
    if errors and not any(isinstance(finding, Violation) for finding in findings):
        raise errors[0]
    yield from findings


def resolve_all(
    door: Door,
    images: Sequence[tuple[Located, RegistryAccess]],
    violations: list[Violation],
    errors: list[Exception],
) -> list[Reference | None]:
    """Each image with its digest. For each None, there is one more of the `violations` or `errors`."""
    if len({image.reference for image, _ in images}) > MAX_IMAGES:
        # Not an error, or a long list would be a way past a policy that ignores errors.
        violations.append(Violation(f"there are more images to verify than the limit of {MAX_IMAGES}"))
        return [None] * len(images)
    prefetch(door, (ResolveImage(str(i.reference), access) for i, access in images if not i.reference.digest))
    resolved: list[Reference | None] = []
    for image, access in images:
        found = None
        with noting(errors):
            if not (found := resolve(door, image.reference, access)):
                violations.append(image.violation("is not in its registry", "check the name and the tag"))
        resolved.append(found)
    return resolved


def resolve(door: Door, image: Reference, access: RegistryAccess) -> Reference | None:
    """The image with its digest, or None if the registry has no such tag. It holds for the decision."""
    digest = image.digest or door.ask(ResolveImage(str(image), access))
    return replace(image, digest=digest) if digest else None


def is_verified(door: Door, image: Reference, access: RegistryAccess) -> bool:
    """Whether any rule of this decision has found a good signature. A tenant's counts only for its own."""
    return any(
        isinstance(query, VerifyImage)
        and query.reference == str(image)
        and query.access.namespace in ("", access.namespace)
        and dig(answer, "refusal") == ""
        for query, answer in door.facts.answers.items()
    )


def validating_stage(*, relies: bool) -> Stage:
    """A rule with no attestors relies on the others, and so runs after them."""
    return Stage.IMAGES if relies else Stage.ORDINARY


def left_unpinned(images: Iterable[Located], review: Review, door: Door) -> list[Violation]:
    """The mutating phase pins what it verifies, so a tag in the validating phase came in after it."""
    if review.phase is Phase.MUTATE or not door.enforcing or review.origin is not Origin.APISERVER:
        return []
    return [not_pinned(image) for image in dict.fromkeys(images) if image.path and not image.reference.digest]


def not_pinned(image: Located) -> Violation:
    return image.violation("has no digest, so its tag could be moved", "name it as IMAGE@sha256:...")
