"""Shorthands for a plugin's `paths`. Each stands for the new and the old object."""

from admission.kube.read_paths import OBJECTS, Pattern, ReadPaths, in_objects, joined
from admission.kube.workloads import CONTAINER_LISTS, IMAGE_FIELDS, PULL_SECRETS


def annotations(*keys: str) -> ReadPaths:
    return _keys_of("annotations", keys)


def labels(*keys: str) -> ReadPaths:
    return _keys_of("labels", keys)


def in_containers(*fields: str) -> ReadPaths:
    """These fields of a pod's regular, init and ephemeral containers."""
    return in_objects(*(f"spec.{group}[].{field}" for group in CONTAINER_LISTS for field in fields))


def in_declared_containers(*fields: str) -> ReadPaths:
    """These fields of a pod's regular and init containers."""
    groups = ("containers", "initContainers")
    return in_objects(*(f"spec.{group}[].{field}" for group in groups for field in fields))


def writing(paths: ReadPaths) -> ReadPaths:
    """The same paths, as those that a mutator sets."""
    return ReadPaths(written=frozenset(pattern for pattern in paths.values if pattern[0] == "object"))


def in_templates(of_pod: ReadPaths, *roots: tuple[str, ...]) -> ReadPaths:
    """A pod's paths, moved to each of these places of a pod template."""

    def moved(patterns: frozenset[Pattern], root: tuple[str, ...]) -> frozenset[Pattern]:
        return frozenset((pattern[0], *root, *pattern[1:]) for pattern in patterns)

    return joined(
        ReadPaths(moved(of_pod.values, root), moved(of_pod.present, root), moved(of_pod.written, root))
        for root in set(roots)
    )


def _keys_of(field: str, keys: tuple[str, ...]) -> ReadPaths:
    return ReadPaths(frozenset((root, "metadata", field, key) for root in OBJECTS for key in keys))


MIRROR_MARK = annotations("kubernetes.io/config.mirror")
ACCOUNT = in_objects("spec.serviceAccountName", "spec.serviceAccount")
RESOURCES = in_declared_containers("resources") | in_objects("spec.resources")
IMAGES = in_objects(*IMAGE_FIELDS, PULL_SECRETS)
REFERENCES = in_containers("env[].valueFrom", "envFrom") | in_objects("spec.volumes", PULL_SECRETS)
"""Where a pod names Secrets and ConfigMaps."""
SECURITY = (
    in_objects(
        *(f"spec.host{name}" for name in ("Network", "PID", "IPC", "Users")),
        *(f"spec.{field}" for field in ("securityContext", "volumes", "os", "runtimeClassName")),
    )
    | in_containers("name", "securityContext", "ports")
    | annotations("container.apparmor.security.beta.kubernetes.io/*")
)
"""What the Pod Security Standards, PodSecurityPolicies and SCCs all read."""
CONSTRAINED = (
    SECURITY
    | ACCOUNT
    | MIRROR_MARK
    | in_containers("volumeMounts")
    | writing(in_objects("spec.securityContext", "spec.runtimeClassName") | in_containers("securityContext"))
)
"""What PodSecurityPolicies and SCCs read and set."""
STORAGE_CLASS = in_objects("spec.storageClassName") | annotations("volume.beta.kubernetes.io/storage-class")
USAGE = (
    RESOURCES
    | STORAGE_CLASS
    | in_declared_containers("name", "restartPolicy")
    | in_objects(
        *("metadata.deletionTimestamp", "metadata.deletionGracePeriodSeconds"),
        *(
            f"spec.{field}"
            for field in ("overhead", "activeDeadlineSeconds", "priorityClassName", "affinity")
        ),
        *(f"spec.{field}" for field in ("type", "ports", "allocateLoadBalancerNodePorts", "devices")),
        "spec.volumeAttributesClassName",
        "status",
    )
)
"""What a quota counts and selects by."""
