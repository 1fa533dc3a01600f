"""Which images an ImageValidatingPolicy is about: where they are, and whether they match."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from admission.base.errors import PolicyError
from admission.base.regex import compile_regex
from admission.images.checking import container_images, spellings
from admission.images.reference import parse_reference
from admission.kube.workloads import CONTAINER_LISTS
from admission.languages.kubernetes_cel.activation import Activation, activate, blame
from admission.languages.kubernetes_cel.compiler import Compiler
from admission.languages.kubernetes_cel.conditions import not_a_bool
from admission.policies.kyverno_cel.image_validating_spec import ImageMatch, ImageValidatingSpec
from admission.policies.kyverno_cel.libraries import KYVERNO
from admission.values import Json, Path, without

_GLOB_PART = re.compile(r"\[!?[^]]+\]|\\?.", re.DOTALL)
_ON_A_REFERENCE = KYVERNO.extend(variables=["ref"])

Lists = dict[str, list[tuple[Path, str]]]
"""By the name of a list in `images`: each image's place, which is empty if unknown, and its text."""

_Test = Callable[[Activation, str], bool]


class Images:
    def __init__(self, spec: ImageValidatingSpec, compiler: Compiler) -> None:
        compiler.refuse_twins([one.name for one in spec.images], ("spec", "images"), "name")
        self._extractors = {
            one.name: compiler.compile(one.expression, ("spec", "images", index, "expression"), list)
            for index, one in enumerate(spec.images)
        }
        own = Compiler(_ON_A_REFERENCE, errors=compiler.errors)
        self._tests = [
            (_glob if one.glob else _expression)(one, own, ("spec", "matchImageReferences", index))
            for index, one in enumerate(spec.match_image_references)
        ]

    def covers(self, activation: Activation, image: str) -> bool:
        """Pinning an image never takes it out of the policy's reach."""
        texts = dict.fromkeys((image, image.partition("@")[0]))
        return not self._tests or any(test(activation, text) for test in self._tests for text in texts)

    def find(self, activation: Activation) -> Lists:
        """Those that match."""
        resource = activation["object"] or {}
        found: Lists = {name: [] for name in CONTAINER_LISTS}
        for path, container in container_images(activation.review.route.kind, resource):
            found[str(path[-3])].append((path, container["image"]))
        for name, program in self._extractors.items():
            images = activation.run(program)
            if type(images) is not list or any(type(image) is not str for image in images):
                raise blame(program, "the result is not a list of strings")
            found[name] = list(_with_places(images, without(resource, "metadata")))
        return {
            name: [(path, image) for path, image in listed if self.covers(activation, image)]
            for name, listed in found.items()
        }


def _with_places(images: list[str], resource: Json) -> Iterator[tuple[Path, str]]:
    """An expression gives text and no place. That is a field named `image`, or the only one with the text."""
    places: dict[str, list[Path]] = {image: [] for image in images}
    pending: list[tuple[Path, Json]] = [((), resource)]
    while pending:
        path, value = pending.pop()
        if type(value) is str and value in places:
            places[value].append(path)
        elif type(value) in (dict, list):
            children = value.items() if type(value) is dict else enumerate(value)
            pending += (((*path, key), child) for key, child in children)
    for image, paths in places.items():
        chosen = paths if len(paths) == 1 else [path for path in paths if path[-1] == "image"]
        yield from ((path, image) for path in chosen or [()])


def _expression(match: ImageMatch, compiler: Compiler, path: Path) -> _Test:
    program = compiler.compile(match.expression, (*path, "expression"), bool)

    def test(activation: Activation, image: str) -> bool:
        own = activate(activation.review, activation.door, {})
        own["ref"] = image
        if type(result := own.run(program)) is not bool:
            raise blame(program, not_a_bool(result))
        return result

    return test


def _glob(match: ImageMatch, compiler: Compiler, path: Path) -> _Test:
    try:
        regex = compile_regex("(?s)" + "".join(_translated(match.glob)))
    except ValueError:
        fix = "close each { and [, or put a backslash before it"
        raise PolicyError("this is not a valid glob", fix=fix, path=(*path, "glob")) from None

    def test(activation: Activation, image: str) -> bool:
        texts = {image}
        with suppress(ValueError):
            texts.update(spellings(parse_reference(image)))
        return any(regex.fullmatch(one) for text in texts for one in {text, text.removeprefix("docker.io/")})

    return test


def _translated(glob: str) -> Iterator[str]:
    """`*` crosses slashes. There are also `?`, `[a-c]`, `[!a-c]` and `{one,other}`."""
    depth = 0
    for part in _GLOB_PART.findall(glob):
        depth += part == "{"
        special = {"*": ".*", "?": ".", "[": "[", **({"{": "(?:", ",": "|", "}": ")"} if depth else {})}
        depth -= bool(depth) and part == "}"
        if part.startswith("[") and part != "[":
            yield part.replace("[!", "[^", 1)
        else:
            yield special.get(part) or f"\\x{{{ord(part[-1]):x}}}"
