"""The fields of a pod that the Pod Security Standards look at."""

from admission.kube.workloads import CONTAINER_LISTS

_HANDLERS = ("livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop")
_OF_A_CONTAINER = (
    *("name", "image", "securityContext", "ports[].hostPort"),
    *(f"{handler}.{action}.host" for handler in _HANDLERS for action in ("httpGet", "tcpSocket")),
)
_OF_THE_SPEC = ("hostNetwork", "hostPID", "hostIPC", "hostUsers", "os", "securityContext", "volumes")
_ANNOTATIONS = (
    "container.apparmor.security.beta.kubernetes.io/*",
    "container.seccomp.security.alpha.kubernetes.io/*",
    "seccomp.security.alpha.kubernetes.io/pod",
)

POD_SECURITY_READS = (
    *(f"metadata.annotations[{key}]" for key in _ANNOTATIONS),
    *(f"spec.{field}" for field in _OF_THE_SPEC),
    *(f"spec.{group}[].{field}" for group in CONTAINER_LISTS for field in _OF_A_CONTAINER),
)
