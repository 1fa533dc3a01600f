from tests.admission.plugins.kit.constraints.common import NO_ESCALATION, PRIVILEGED, RULES
from tests.admission.plugins.kit.constraints.rows import (
    OF_APP,
    OF_POD,
    Granting,
    annotated,
    mounting,
    psp,
    row,
    secured,
)
from tests.admission.plugins.world import DEBUG, MIRROR, updating
from tests.support.engine import pod

NAME, CHOSEN = "PodSecurityPolicy", "kubernetes.io/psp"
SECCOMP, APP_ARMOR = "seccomp.security.alpha.kubernetes.io/", "apparmor.security.beta.kubernetes.io/"
MUST, MAY = (
    {"rule": rule, "ranges": [{"min": 5, "max": 9}, {"min": 20, "max": 20}]}
    for rule in ("MustRunAs", "MayRunAs")
)
IDS = dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup", "supplementalGroups"), MUST)
NON_ROOT = {"runAsUser": {"rule": "MustRunAsNonRoot"}}
LABEL = {"seLinux": {"rule": "MustRunAs", "seLinuxOptions": {"level": "s0:c1,c2"}}}
PORTS = {"hostNetwork": True, "hostPorts": [{"min": 80, "max": 81}]}
PATHS = {
    "volumes": ["hostPath"],
    "allowedHostPaths": [{"pathPrefix": "/var", "readOnly": True}, {"pathPrefix": "/var/tmp/"}],
}
CSI = {"volumes": ["csi"], "allowedCSIDrivers": [{"name": "a"}]}
RUNTIME = {"runtimeClass": {"allowedRuntimeClassNames": ["gvisor"]}}
STRICT, LOOSE = psp("strict", **NO_ESCALATION), psp("unbound", privileged=True)
USE = {"verb": "use", "resource": "podsecuritypolicies", "namespace": "shop", "name": "only"}
FILLED, DEFAULT, MOUNT = (
    secured(NO_ESCALATION),
    {"type": "RuntimeDefault"},
    {"name": "data", "mountPath": "/data"},
)
HOST_PORT, HOST_PATH = ["spec.containers[0].ports[0].hostPort"], ["spec.volumes[0].hostPath.path"]


def among(policies, *rest, granted=None, **more):
    names = [one["metadata"]["name"] for one in policies] if granted is None else granted
    grants = [{"policy": name, "groups": ["developers"]} for name in names]
    return row(CHOSEN, {"policies": policies, "grants": grants}, *rest, **more)


def under(fields, *rest, **more):
    return among([psp(**fields)], *rest, **more)


def profiles(prefix, allowed, default=""):
    return {"annotations": {f"{prefix}allowedProfileNames": allowed, f"{prefix}defaultProfileName": default}}


def debugged(*added):
    return secured(NO_ESCALATION, ephemeralContainers=list(added))


EXAMPLES = {
    **{name: under(*rule) for name, rule in RULES.items()},
    "host access allowed": under(
        {"privileged": True, "hostPID": True, "hostIPC": True},
        secured({"privileged": True}, hostPID=True, hostIPC=True),
    ),
    "IDs are set": under(
        IDS, pod(), secured({"runAsUser": 5, "runAsGroup": 5}, {"fsGroup": 5, "supplementalGroups": [5]})
    ),
    "IDs are inherited": under(
        IDS, secured(own={"runAsUser": 9, "runAsGroup": 20, "fsGroup": 5, "supplementalGroups": [20]})
    ),
    "IDs out of range": under(
        IDS,
        secured({"runAsUser": 0}, {"runAsGroup": 10, "fsGroup": 4, "supplementalGroups": [5, 21]}),
        [f"{OF_POD}fsGroup", f"{OF_POD}supplementalGroups[1]", f"{OF_APP}runAsUser", f"{OF_POD}runAsGroup"],
    ),
    "MayRunAs sets nothing": under({"runAsGroup": MAY, "fsGroup": MAY, "supplementalGroups": MAY}, pod()),
    "MayRunAs checks": under({"fsGroup": MAY}, secured(own={"fsGroup": 0}), [f"{OF_POD}fsGroup"]),
    "non-root is marked": under(NON_ROOT, pod(), secured({"runAsNonRoot": True})),
    "a UID needs no mark": under(NON_ROOT, secured({"runAsUser": 1})),
    "root": under(
        NON_ROOT,
        secured({"runAsUser": 0, "runAsNonRoot": False}),
        [f"{OF_APP}runAsUser", f"{OF_APP}runAsNonRoot"],
    ),
    "SELinux is set": under(LABEL, pod(), secured(own={"seLinuxOptions": {"level": "s0:c1,c2"}})),
    "other SELinux level": under(
        LABEL, secured(own={"seLinuxOptions": {"level": "s0"}}), [f"{OF_POD}seLinuxOptions.level"]
    ),
    "port in range": under(PORTS, secured(ports=[{"hostPort": 81}])),
    "port out of range": under(PORTS, secured(ports=[{"hostPort": 82}]), HOST_PORT),
    "port on the host's network": under(
        PORTS, secured(ports=[{"containerPort": 82}], hostNetwork=True), HOST_PORT
    ),
    "no volumes by default": under({}, mounting(hostPath={"path": "/"}), ["spec.volumes[0].hostPath"]),
    "any host path": under({"volumes": ["*"]}, mounting(hostPath={"path": "/"})),
    "read-only host path": under(
        PATHS, mounting([MOUNT | {"readOnly": True}], hostPath={"path": "/var/log"})
    ),
    "written host path": under(
        PATHS,
        mounting([MOUNT], hostPath={"path": "/var/log"}),
        ["spec.containers[0].volumeMounts[0].readOnly"],
    ),
    "a writable prefix wins": under(PATHS, mounting([MOUNT], hostPath={"path": "/var/tmp"})),
    "part of a segment": under(PATHS, mounting(hostPath={"path": "/various"}), HOST_PATH),
    "out of the prefix": under(PATHS, mounting(hostPath={"path": "/var/../etc"}), HOST_PATH),
    "listed CSI driver": under(CSI, mounting(csi={"driver": "a"})),
    "other CSI driver": under(CSI, mounting(csi={"driver": "b"}), ["spec.volumes[0].csi.driver"]),
    "unmasked proc": under({}, secured({"procMount": "Unmasked"}), [f"{OF_APP}procMount"]),
    "allowed proc": under({"allowedProcMountTypes": ["Unmasked"]}, secured({"procMount": "Unmasked"})),
    "no runtime class": under(RUNTIME, pod()),
    "other runtime class": under(RUNTIME, secured(runtimeClassName="kata"), ["spec.runtimeClassName"]),
    "default runtime class": under(
        {"runtimeClass": {"allowedRuntimeClassNames": ["*"], "defaultRuntimeClassName": "kata"}},
        pod(),
        secured(runtimeClassName="kata"),
    ),
    "seccomp default": under(
        profiles(SECCOMP, "runtime/default", "docker/default"),
        pod(),
        secured(own={"seccompProfile": DEFAULT}),
    ),
    "seccomp is required": under(profiles(SECCOMP, "runtime/default"), pod(), [f"{OF_POD}seccompProfile"]),
    "seccomp's annotation is no profile": under(
        profiles(SECCOMP, "runtime/default"),
        annotated(pod(), f"{SECCOMP}pod", "runtime/default"),
        [f"{OF_POD}seccompProfile"],
    ),
    "any seccomp, or none": under(profiles(SECCOMP, "*"), pod()),
    "AppArmor is free": under({}, secured({"appArmorProfile": {"type": "Unconfined"}})),
    "AppArmor default": under(
        profiles(APP_ARMOR, "runtime/default", "runtime/default"),
        pod(),
        secured({"appArmorProfile": DEFAULT}),
    ),
    "AppArmor is required": under(profiles(APP_ARMOR, "localhost/a"), pod(), [f"{OF_APP}appArmorProfile"]),
    "AppArmor is inherited": under(
        profiles(APP_ARMOR, "localhost/a, runtime/default"), secured(own={"appArmorProfile": DEFAULT})
    ),
    "AppArmor's annotation beats the pod's field": under(
        profiles(APP_ARMOR, "runtime/default"),
        annotated(secured(own={"appArmorProfile": DEFAULT}), f"container.{APP_ARMOR}app", "unconfined"),
        [f"{OF_APP}appArmorProfile"],
    ),
    "unchanged beats earlier": among([STRICT, LOOSE], pod(), by="unbound"),
    "else the first by name": among(
        [psp("z", readOnlyRootFilesystem=True), STRICT], pod(), FILLED, by="strict"
    ),
    "only usable policies": among([STRICT, LOOSE], pod(), FILLED, by="strict", granted=["strict"]),
    "only their errors": among([STRICT, LOOSE], secured(hostPID=True), ["spec.hostPID"], granted=["strict"]),
    "none usable": under({}, pod(), [""], granted=[]),
    "no policies": among([], pod(), [""]),
    "by RBAC": under({}, pod(), granted=[], cluster=Granting("dev", **USE, group="policy")),
    "by the account's RBAC, in extensions": under(
        {},
        pod(),
        granted=[],
        cluster=Granting("system:serviceaccount:shop:default", **USE, group="extensions"),
    ),
    "update": among([STRICT], annotated(FILLED, "a", "b"), by=None, request=updating(FILLED)),
    "update gains no defaults": among(
        [STRICT], annotated(pod(), "a", "b"), [f"{OF_APP}allowPrivilegeEscalation"], request=updating(pod())
    ),
    "finalizers": among([], pod(), by=None, request=updating(pod(finalizers=["a/b"]))),
    "ephemeral container gains defaults": among(
        [STRICT],
        debugged(DEBUG),
        debugged(DEBUG | {"securityContext": NO_ESCALATION}),
        by=None,
        request=updating(FILLED, "ephemeralcontainers"),
    ),
    "privileged ephemeral container": among(
        [STRICT],
        debugged(DEBUG | PRIVILEGED),
        ["spec.ephemeralContainers[0].securityContext.privileged"],
        request=updating(FILLED, "ephemeralcontainers"),
    ),
    "defaults that suit an earlier policy": among(
        [
            psp("a", **profiles(SECCOMP, "runtime/default")),
            psp("b", **profiles(SECCOMP, "*", "runtime/default")),
        ],
        pod(),
        secured(own={"seccompProfile": DEFAULT}),
        by="a",
    ),
    "a mirror pod has no account": under(
        {},
        pod(annotations=MIRROR),
        [""],
        granted=[],
        cluster=Granting("system:serviceaccount:shop:default", **USE, group="policy"),
    ),
    "owners": among([], pod(ownerReferences=[{"uid": "1"}]), by=None, request=updating(pod())),
    "RBAC for another policy": under(
        {}, pod(), [""], granted=[], cluster=Granting("dev", **USE | {"name": "other"}, group="policy")
    ),
    "init containers gain defaults": under(
        NO_ESCALATION,
        secured(initContainers=[DEBUG]),
        secured(NO_ESCALATION, initContainers=[DEBUG | {"securityContext": NO_ESCALATION}]),
    ),
    "RunAsAny checks nothing": under(
        {key: {"rule": "RunAsAny"} for key in (*IDS, "seLinux")},
        secured(
            own={
                "runAsUser": 0,
                "runAsGroup": 0,
                "fsGroup": 0,
                "supplementalGroups": [0],
                "seLinuxOptions": {"user": "a"},
            }
        ),
    ),
    "MayRunAs checks a container's group": under(
        {"runAsGroup": MAY}, secured({"runAsGroup": 0}), [f"{OF_APP}runAsGroup"]
    ),
    "the pod's mark is inherited": under(NON_ROOT, secured(own={"runAsNonRoot": True})),
    "and its root": under(NON_ROOT, secured(own={"runAsUser": 0}), [f"{OF_POD}runAsUser"]),
    "categories in any order": under(LABEL, secured(own={"seLinuxOptions": {"level": "s0:c2,c1"}})),
    "a container's SELinux type": under(
        LABEL,
        secured({"seLinuxOptions": {"level": "s0:c1,c2", "type": "spc_t"}}),
        [f"{OF_APP}seLinuxOptions.type"],
    ),
    "default proc": under({}, secured({"procMount": "Default"})),
    "any CSI driver": under({"volumes": ["csi"]}, mounting(csi={"driver": "b"})),
    "listed runtime class": under(RUNTIME, secured(runtimeClassName="gvisor")),
    "listed seccomp profile": under(
        profiles(SECCOMP, "localhost/a"),
        secured(own={"seccompProfile": {"type": "Localhost", "localhostProfile": "a"}}),
    ),
    "other seccomp profile": under(
        profiles(SECCOMP, "runtime/default"),
        secured({"seccompProfile": {"type": "Unconfined"}}, {"seccompProfile": DEFAULT}),
        [f"{OF_APP}seccompProfile"],
    ),
}
