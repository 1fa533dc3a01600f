"""What the restricted level adds to baseline."""

from collections.abc import Iterator

from admission.kube.pod_security.baseline import added_capabilities, unconfined
from admission.kube.pod_security.model import Fault, Pod, in_user_namespace, items
from admission.values import dig, dig_list

_VOLUME_TYPES = (
    *("configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image"),
    *("persistentVolumeClaim", "projected", "secret"),
)
_ON_EITHER = "on the pod or on every container"


def _on_windows(pod: Pod, version: int) -> bool:
    return version >= 25 and dig(pod.spec, "os", "name") == "windows"


def privilege_escalation(pod: Pod, version: int) -> Iterator[Fault]:
    if _on_windows(pod, version):
        return
    for part in pod.containers:
        if (value := part.context.get("allowPrivilegeEscalation")) is not False:
            keys, values = ("securityContext", "allowPrivilegeEscalation"), () if value is None else (value,)
            yield Fault(part, keys, values, "must forbid privilege escalation", "set it to false")


def capabilities(pod: Pod, version: int) -> Iterator[Fault]:
    if _on_windows(pod, version):
        return
    for part in pod.containers:
        if "ALL" not in (dropped := dig_list(part.context, "capabilities", "drop")):
            keys = ("securityContext", "capabilities", "drop")
            yield Fault(part, keys, tuple(dropped), "must drop all capabilities", "set it to [ALL]")
    yield from added_capabilities(pod, ("NET_BIND_SERVICE",))


def volume_types(pod: Pod, version: int) -> Iterator[Fault]:
    # A volume with no source passes: the apiserver makes it an emptyDir before admission.
    for index, volume in items(pod.spec, "volumes"):
        for kind, source in volume.items():
            if kind != "name" and kind not in _VOLUME_TYPES and source is not None:
                cause = f"may not have the {kind} volume {volume.get('name')!r}"
                fix = f"use one of: {', '.join(_VOLUME_TYPES)}"
                yield Fault(pod.own, ("volumes", index, kind), (source,), cause, fix)


def run_as_non_root(pod: Pod, version: int) -> Iterator[Fault]:
    if in_user_namespace(pod, version):
        return
    keys, cause = ("securityContext", "runAsNonRoot"), "must run as non-root"
    inherits = pod.own.context.get("runAsNonRoot") is not None
    for part in pod.parts:
        value = part.context.get("runAsNonRoot")
        if value is not None and value is not True:
            yield Fault(part, keys, (value,), cause, "set it to true")
        elif value is None and not inherits and part is not pod.own:
            yield Fault(part, keys, (), cause, f"set it to true {_ON_EITHER}")


def run_as_user(pod: Pod, version: int) -> Iterator[Fault]:
    if in_user_namespace(pod, version):
        return
    for part in pod.parts:
        if part.context.get("runAsUser") == 0:
            yield Fault(
                part, ("securityContext", "runAsUser"), (0,), "may not run as user 0", "use another user"
            )


def seccomp(pod: Pod, version: int) -> Iterator[Fault]:
    if _on_windows(pod, version):
        return
    yield from unconfined(pod, "seccompProfile")
    if pod.own.context.get("seccompProfile") is not None:
        return
    for part in pod.containers:
        if part.context.get("seccompProfile") is None:
            keys, fix = (
                ("securityContext", "seccompProfile", "type"),
                f"set it to RuntimeDefault {_ON_EITHER}",
            )
            yield Fault(part, keys, (), "must have a seccomp profile", fix)
