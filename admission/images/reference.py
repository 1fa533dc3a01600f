"""Image references, such as `registry.example:5000/team/app:1.2@sha256:...`."""

import re
from dataclasses import dataclass
from functools import lru_cache

DEFAULT_REGISTRY = "docker.io"
DOCKER_HUB = (DEFAULT_REGISTRY, "index.docker.io", "registry-1.docker.io")
DIGEST = re.compile("sha256:[a-f0-9]{64}|sha384:[a-f0-9]{96}|sha512:[a-f0-9]{128}")
MAX_PATH_LENGTH = 255
MAX_REFERENCE_LENGTH = 1024

_LABEL = r"[a-zA-Z0-9]++(?:-++[a-zA-Z0-9]++)*+"
_COMPONENT = r"[a-z0-9]++(?:(?:__|[._]|-++)[a-z0-9]++)*+"
_REFERENCE = re.compile(
    rf"(?:(?P<registry>(?:{_LABEL}(?:\.{_LABEL})*+|\[[a-fA-F0-9:]+\])(?::[0-9]+)?)/)?"
    rf"(?P<path>{_COMPONENT}(?:/{_COMPONENT})*+)"
    r"(?::(?P<tag>\w[\w.-]{0,127}))?"
    rf"(?:@(?P<digest>{DIGEST.pattern}))?",
    re.ASCII,
)


@dataclass(frozen=True, slots=True)
class Reference:
    """`path` is as written, so `nginx` stays `nginx`. With no tag or digest, the tag is `latest`."""

    registry: str
    path: str
    tag: str
    digest: str

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def repository(self) -> str:
        """The path that a runtime asks the registry for: Docker Hub keeps `nginx` at `library/nginx`."""
        is_official = self.registry in (DEFAULT_REGISTRY, "index.docker.io") and "/" not in self.path
        return f"library/{self.path}" if is_official else self.path

    def __str__(self) -> str:
        """The full reference. A digest, which decides what is pulled, takes the tag's place."""
        return self._with(f"@{self.digest}" if self.digest else f":{self.tag}")

    def _with(self, suffix: str) -> str:
        return f"{self.registry}/{self.path}{suffix}" if self.registry else self.path + suffix

    def fields(self) -> dict[str, str]:
        """An entry of Kyverno's `images` variable, which leaves out what is empty."""
        fields = {
            "registry": self.registry,
            "path": self.path,
            "name": self.name,
            "tag": self.tag,
            "digest": self.digest,
            "reference": str(self),
            "referenceWithTag": self._with(f":{self.tag}"),
        }
        return {name: value for name, value in fields.items() if value}


def parse_reference(image: str) -> Reference:
    """Raises ValueError for text that a container runtime would refuse."""
    reference = _parse(image) if len(image) <= MAX_REFERENCE_LENGTH else None
    if reference is None:
        raise ValueError(f"{image[:200]!r} is not an image reference, such as registry.example/team/app:1.2")
    return reference


@lru_cache(maxsize=4096)
def _parse(image: str) -> Reference | None:
    first, slash, _ = image.partition("/")
    names_registry = slash and (
        "." in first or ":" in first or first == "localhost" or first != first.lower()
    )
    match = _REFERENCE.fullmatch(image if names_registry else f"{DEFAULT_REGISTRY}/{image}")
    if match is None or len(match["path"]) > MAX_PATH_LENGTH:
        return None
    registry, path, tag, digest = match.groups("")
    return Reference(registry, path, tag or ("" if digest else "latest"), digest)
