"""The other API objects that a pod refers to."""

from collections.abc import Iterator

from admission.kube.workloads import containers
from admission.plugins.kit.pods import maps_at
from admission.values import Json, JsonObject, Path, dig, dig_map

_SECRET_IN_VOLUME = (
    ("secret", "secretName"),
    ("azureFile", "secretName"),
    ("csi", "nodePublishSecretRef", "name"),
    *(
        (driver, "secretRef", "name")
        for driver in ("cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos")
    ),
)


def account_of(pod: JsonObject) -> str:
    """The service account that the pod names, if any, in the field or in its older alias."""
    spec = dig_map(pod, "spec")
    return str(spec.get("serviceAccountName") or spec.get("serviceAccount") or "")


def projections(pod: JsonObject) -> Iterator[tuple[Path, JsonObject]]:
    """The sources of every projected volume."""
    for path, volume in maps_at(pod, "spec", "volumes"):
        for below, source in maps_at(volume, "projected", "sources"):
            yield (*path, *below), source


def env_references(pod: JsonObject, kind: str) -> Iterator[tuple[Path, Json]]:
    """Paths and names of what any container reads into its environment. `kind` is `secret` or `configMap`."""
    for path, container in containers(pod):
        for below, variable in maps_at(container, "env"):
            yield from _named((*path, *below), variable, "valueFrom", f"{kind}KeyRef", "name")
        for below, source in maps_at(container, "envFrom"):
            yield from _named((*path, *below), source, f"{kind}Ref", "name")


def mounted_secrets(pod: JsonObject) -> Iterator[tuple[Path, Json]]:
    """Paths and names of the Secrets in volumes, volume drivers and environments."""
    for path, volume in maps_at(pod, "spec", "volumes"):
        for keys in _SECRET_IN_VOLUME:
            yield from _named(path, volume, *keys)
    for path, source in projections(pod):
        yield from _named(path, source, "secret", "name")
    yield from env_references(pod, "secret")


def pull_secrets(pod: JsonObject) -> Iterator[tuple[Path, Json]]:
    for path, reference in maps_at(pod, "spec", "imagePullSecrets"):
        yield from _named(path, reference, "name")


def _named(path: Path, parent: JsonObject, *keys: str) -> Iterator[tuple[Path, Json]]:
    if name := dig(parent, *keys):
        yield (*path, *keys), name
