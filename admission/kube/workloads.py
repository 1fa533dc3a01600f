"""Where pods and their containers are, in a Pod and in the kinds that make Pods."""

from collections.abc import Iterator

from admission.values import JsonObject, Path, dig_list

CONTAINER_LISTS = ("initContainers", "containers", "ephemeralContainers")
IMAGE_FIELDS = tuple(f"spec.{group}[].image" for group in CONTAINER_LISTS)
PULL_SECRETS = "spec.imagePullSecrets"

TEMPLATE_PATHS: dict[tuple[str, str], tuple[str, ...]] = {
    ("", "Pod"): (),
    ("", "PodTemplate"): ("template",),
    ("", "ReplicationController"): ("spec", "template"),
    ("apps", "DaemonSet"): ("spec", "template"),
    ("apps", "Deployment"): ("spec", "template"),
    ("apps", "ReplicaSet"): ("spec", "template"),
    ("apps", "StatefulSet"): ("spec", "template"),
    ("batch", "Job"): ("spec", "template"),
    ("batch", "CronJob"): ("spec", "jobTemplate", "spec", "template"),
}
"""For a (group, kind), the path of the map that holds the pod's `metadata` and `spec`."""


TEMPLATE_PATHS_BY_KIND = {kind: path for (_, kind), path in TEMPLATE_PATHS.items()}
"""For Kyverno's policies, which name these kinds without a group."""


def containers(pod: JsonObject) -> Iterator[tuple[Path, JsonObject]]:
    """Init, regular and ephemeral containers of a pod or template, each with its path in it."""
    for group in CONTAINER_LISTS:
        for index, container in enumerate(dig_list(pod, "spec", group)):
            if type(container) is dict:
                yield ("spec", group, index), container
