"""What a check reads, and what it finds."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from admission.kube.workloads import containers
from admission.values import Json, JsonObject, Path, dig_map

Level = Literal["privileged", "baseline", "restricted"]


class Container(NamedTuple):
    name: str
    image: str


class Part(NamedTuple):
    """A pod's spec or one of its containers, with its `securityContext`."""

    path: Path
    body: JsonObject
    context: JsonObject


class Pod:
    """A pod or template, walked once for all checks."""

    __slots__ = ("containers", "manifest", "own", "parts", "spec")

    def __init__(self, manifest: JsonObject) -> None:
        self.manifest = manifest
        self.spec = dig_map(manifest, "spec")
        self.own = Part(("spec",), self.spec, dig_map(self.spec, "securityContext"))
        self.containers = [
            Part(path, body, dig_map(body, "securityContext")) for path, body in containers(manifest)
        ]
        self.parts = [self.own, *self.containers]


class Fault(NamedTuple):
    """A check's finding, at the field `keys` below `part`. With no part, `keys` start at the pod."""

    part: Part | None
    keys: Path
    values: tuple[Json, ...]
    cause: str
    fix: str


@dataclass(frozen=True, slots=True)
class Check:
    id: str
    control: str
    """The name in the Standards' table, such as `Host Ports`."""
    level: Level
    run: Callable[[Pod, int], Iterable[Fault]]
    """Given the pod and the minor version."""
    since: int = 0
    replaces: str = ""
    """The baseline check that this one is a stricter form of."""


@dataclass(frozen=True, slots=True)
class Breach:
    check: str
    control: str
    path: Path
    container: Container | None
    values: tuple[Json, ...]
    """The offending values; none where the fault is that something is missing."""
    cause: str
    fix: str


def items(parent: JsonObject, key: str) -> Iterator[tuple[int, JsonObject]]:
    """The maps in a list, with their indexes."""
    found = parent.get(key)
    if type(found) is list:
        for index, item in enumerate(found):
            if type(item) is dict:
                yield index, item


def in_user_namespace(pod: Pod, version: int) -> bool:
    """From v1.35, root in a user namespace does not count as root."""
    return version >= 35 and pod.spec.get("hostUsers") is False
