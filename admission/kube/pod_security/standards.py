"""Which checks make up a level at a version, and running them."""

import re
from functools import cache

from admission.kube.pod_security import baseline, restricted
from admission.kube.pod_security.model import Breach, Check, Container, Fault, Level, Pod
from admission.values import JsonObject

LATEST = 37
"""The newest minor version of Kubernetes that changed a rule."""

CHECKS = (
    Check("appArmorProfile", "AppArmor", "baseline", baseline.app_armor),
    Check("capabilities_baseline", "Capabilities", "baseline", baseline.capabilities),
    Check("hostNamespaces", "Host Namespaces", "baseline", baseline.host_namespaces),
    Check("hostPathVolumes", "HostPath Volumes", "baseline", baseline.host_path_volumes),
    Check("hostPorts", "Host Ports", "baseline", baseline.host_ports),
    Check(
        "hostProbesAndHostLifecycle", "Host Probes / Lifecycle Hooks", "baseline", baseline.host_probes, 34
    ),
    Check("privileged", "Privileged Containers", "baseline", baseline.privileged),
    Check("procMount", "/proc Mount Type", "baseline", baseline.proc_mount),
    Check("seLinuxOptions", "SELinux", "baseline", baseline.selinux),
    Check("seccompProfile_baseline", "Seccomp", "baseline", baseline.seccomp),
    Check("sysctls", "Sysctls", "baseline", baseline.sysctls),
    Check("windowsHostProcess", "HostProcess", "baseline", baseline.host_process),
    Check(
        "allowPrivilegeEscalation", "Privilege Escalation", "restricted", restricted.privilege_escalation, 8
    ),
    Check(
        "capabilities_restricted",
        "Capabilities",
        "restricted",
        restricted.capabilities,
        22,
        "capabilities_baseline",
    ),
    Check("procMount_restricted", "/proc Mount Type", "restricted", baseline.unmasked_proc, 35, "procMount"),
    Check("restrictedVolumes", "Volume Types", "restricted", restricted.volume_types, 0, "hostPathVolumes"),
    Check("runAsNonRoot", "Running as Non-root", "restricted", restricted.run_as_non_root),
    Check("runAsUser", "Running as Non-root user", "restricted", restricted.run_as_user, 23),
    Check(
        "seccompProfile_restricted",
        "Seccomp",
        "restricted",
        restricted.seccomp,
        19,
        "seccompProfile_baseline",
    ),
)

_VERSION = re.compile(r"v1\.(0|[1-9][0-9]{0,17})")


def parse_version(text: str) -> int:
    """The minor version whose rules apply for `latest` or `v1.N`. Raises ValueError."""
    if text == "latest":
        return LATEST
    if not (found := _VERSION.fullmatch(text)):
        raise ValueError(f"{text!r} is not a version; use latest or one such as v1.34")
    return min(int(found[1]), LATEST)


@cache
def checks_for(level: Level, version: int = LATEST) -> tuple[Check, ...]:
    if level == "privileged":
        return ()
    active = [check for check in CHECKS if check.since <= version and check.level in ("baseline", level)]
    replaced = {check.replaces for check in active}
    return tuple(check for check in active if check.id not in replaced)


def evaluate(manifest: JsonObject, level: Level, version: int = LATEST) -> list[Breach]:
    """Everything that a pod or template breaks: baseline first, each level in the order of its ids."""
    pod = Pod(manifest)
    return [
        _breach(check, fault, pod)
        for check in checks_for(level, version)
        for fault in check.run(pod, version)
    ]


def _breach(check: Check, fault: Fault, pod: Pod) -> Breach:
    part, container = fault.part, None
    if part and part is not pod.own:
        container = Container(str(part.body.get("name") or ""), str(part.body.get("image") or ""))
    cause = f"the container {container.name!r} {fault.cause}" if container else f"the pod {fault.cause}"
    path = (*part.path, *fault.keys) if part else fault.keys
    return Breach(check.id, check.control, path, container, fault.values, cause, fault.fix)
