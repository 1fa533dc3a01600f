"""Rules that SCCs and PodSecurityPolicies share, under the same field names."""

from tests.admission.plugins.kit.constraints.rows import OF_APP, OF_POD, mounting, secured
from tests.admission.plugins.world import DEBUG

TOKEN = [
    {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
    {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
    {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}]}},
]
PRIVILEGED = {"securityContext": {"privileged": True}}
SYSCTL = [f"{OF_POD}sysctls[0].name"]
FLEX = {"volumes": ["flexVolume"], "allowedFlexVolumes": [{"driver": "example/lvm"}]}
READ_ONLY, NO_ESCALATION = {"readOnlyRootFilesystem": True}, {"allowPrivilegeEscalation": False}
WINDOWS = {"name": "windows"}


def capable(**lists):
    return secured({"capabilities": lists})


def tuning(name):
    return secured(own={"sysctls": [{"name": name, "value": "1"}]})


RULES = {  # name: (the policy's fields, pod, places refused or the pod with defaults)
    "plain": ({}, secured(), None),
    "privileged": ({}, secured({"privileged": True}), [f"{OF_APP}privileged"]),
    "every container list": (
        {},
        secured(initContainers=[DEBUG | PRIVILEGED], ephemeralContainers=[DEBUG | PRIVILEGED]),
        [f"spec.{group}Containers[0].securityContext.privileged" for group in ("init", "ephemeral")],
    ),
    "host namespaces": (
        {},
        secured(hostNetwork=True, hostPID=True, hostIPC=True),
        ["spec.hostNetwork", "spec.hostPID", "spec.hostIPC"],
    ),
    "host port": ({}, secured(ports=[{"hostPort": 80}]), ["spec.containers[0].ports[0].hostPort"]),
    "container port": ({}, secured(ports=[{"containerPort": 80, "hostPort": 0}]), None),
    "capability": ({}, capable(add=["NET_ADMIN"]), [f"{OF_APP}capabilities.add"]),
    "listed capability": ({"allowedCapabilities": ["NET_ADMIN"]}, capable(add=["NET_ADMIN"]), None),
    "capability in lower case": (
        {"allowedCapabilities": ["KILL"]},
        capable(add=["kill"]),
        [f"{OF_APP}capabilities.add"],
    ),
    "any capability": ({"allowedCapabilities": ["*"]}, capable(add=["SYS_TIME", "KILL"]), None),
    "capabilities are filled and sorted": (
        {"defaultAddCapabilities": ["KILL", "CHOWN"], "requiredDropCapabilities": ["MKNOD"]},
        capable(drop=["SETUID"]),
        capable(add=["CHOWN", "KILL"], drop=["MKNOD", "SETUID"]),
    ),
    "a dropped default is not added": ({"defaultAddCapabilities": ["KILL"]}, capable(drop=["KILL"]), None),
    "read-only root is set": (READ_ONLY, secured(), secured(READ_ONLY)),
    "writable root": (
        READ_ONLY,
        secured({"readOnlyRootFilesystem": False}),
        [f"{OF_APP}readOnlyRootFilesystem"],
    ),
    "escalation passes by default": ({}, secured({"allowPrivilegeEscalation": True}), None),
    "no escalation is set": (NO_ESCALATION, secured(), secured(NO_ESCALATION)),
    "escalation": (
        NO_ESCALATION,
        secured({"allowPrivilegeEscalation": True}),
        [f"{OF_APP}allowPrivilegeEscalation"],
    ),
    "default escalation": ({"defaultAllowPrivilegeEscalation": False}, secured(), secured(NO_ESCALATION)),
    "default escalation only defaults": (
        {"defaultAllowPrivilegeEscalation": False},
        secured({"allowPrivilegeEscalation": True}),
        None,
    ),
    "listed volume": ({"volumes": ["cephFS"]}, mounting(cephfs={}), None),
    "other volume": ({"volumes": ["secret"]}, mounting(nfs={}), ["spec.volumes[0].nfs"]),
    "no source means emptyDir": ({"volumes": ["none"]}, mounting(), ["spec.volumes[0].emptyDir"]),
    "any volume": ({"volumes": ["*"]}, mounting(nfs={}), None),
    "secret admits the token": ({"volumes": ["secret"]}, mounting(projected={"sources": TOKEN}), None),
    "but no other projection": (
        {"volumes": ["secret"]},
        mounting(projected={"sources": [*TOKEN, {"configMap": {"name": "other"}}]}),
        ["spec.volumes[0].projected"],
    ),
    "listed flex driver": (FLEX, mounting(flexVolume={"driver": "example/lvm"}), None),
    "other flex driver": (FLEX, mounting(flexVolume={"driver": "x"}), ["spec.volumes[0].flexVolume.driver"]),
    "any flex driver": ({"volumes": ["flexVolume"]}, mounting(flexVolume={"driver": "x"}), None),
    "safe sysctl": ({}, tuning("net.ipv4.tcp_syncookies"), None),
    "unsafe sysctl": ({}, tuning("kernel.msgmax"), SYSCTL),
    "allowed sysctl": ({"allowedUnsafeSysctls": ["kernel.msg*"]}, tuning("kernel.msgmax"), None),
    "forbidden beats safe": ({"forbiddenSysctls": ["net.*"]}, tuning("net.ipv4.tcp_syncookies"), SYSCTL),
    "forbidden, with slashes": (
        {"forbiddenSysctls": ["kernel.msgmax"], "allowedUnsafeSysctls": ["*"]},
        tuning("kernel/msgmax"),
        SYSCTL,
    ),
    "seccomp with no list": (
        {},
        secured({"seccompProfile": {"type": "Unconfined"}}, {"seccompProfile": {"type": "RuntimeDefault"}}),
        [f"{OF_POD}seccompProfile", f"{OF_APP}seccompProfile"],
    ),
    "Windows gains no Linux defaults": (READ_ONLY | NO_ESCALATION, secured(os=WINDOWS), None),
    "Windows is no way to the host": (
        {},
        secured(own={"windowsOptions": {"hostProcess": True}}, os=WINDOWS, hostNetwork=True),
        ["spec.hostNetwork", f"{OF_POD}windowsOptions.hostProcess"],
    ),
}
