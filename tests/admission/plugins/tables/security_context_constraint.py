from admission.cluster.queries import ListObjects
from admission.plugins.kit.constraints.scc import GROUP_RANGES, MCS, UID_RANGE
from tests.admission.plugins.examples import Example
from tests.admission.plugins.kit.constraints.common import NO_ESCALATION, PRIVILEGED, RULES, capable
from tests.admission.plugins.kit.constraints.rows import (
    DEV,
    OF_APP,
    OF_POD,
    Granting,
    annotated,
    mounting,
    row,
    scc,
    secured,
)
from tests.admission.plugins.openshift import by
from tests.admission.plugins.world import DEBUG, World, namespace, updating
from tests.support.engine import Answers, pod

NAME, CHOSEN, REQUIRED = "SecurityContextConstraint", "openshift.io/scc", "openshift.io/required-scc"
SHOP = namespace(annotations={UID_RANGE: "1000/10", MCS: "s0:c1,c2"})
RANGE, NON_ROOT = {"runAsUser": {"type": "MustRunAsRange"}}, {"runAsUser": {"type": "MustRunAsNonRoot"}}
MUST = {"type": "MustRunAs"}
GROUPS = {"fsGroup": MUST, "supplementalGroups": MUST}
STRICT, LOOSE = scc("strict", **NO_ESCALATION), scc("unbound", allowPrivilegedContainer=True)
THEIRS = LOOSE | {"users": []}
USE = {
    "verb": "use",
    "group": "security.openshift.io",
    "resource": "securitycontextconstraints",
    "namespace": "shop",
}
ACCOUNT = "system:serviceaccount:shop:builder"
AS_1000 = {"runAsUser": 1000, "runAsNonRoot": True}
LABEL = {"user": "u", "role": "r", "type": "t", "level": "s0"}
ROOTFUL, FILLED = secured({"privileged": True}), annotated(secured(NO_ESCALATION), CHOSEN, "strict")


def among(sccs, *rest, config=None, **more):
    return row(CHOSEN, {"constraints": sccs, **(config or {})}, *rest, **{"cluster": World(SHOP)} | more)


def under(fields, *rest, **more):
    return among([scc(**fields)], *rest, **more)


def storing(*sccs):
    return Answers({ListObjects("security.openshift.io/v1", "securitycontextconstraints"): list(sccs)})


def user(uid):
    return secured({"runAsUser": uid, "runAsNonRoot": True})


def debugged(*added):
    return FILLED | {"spec": FILLED["spec"] | {"ephemeralContainers": list(added)}}


def seccomp(kind, **more):
    return {"seccompProfile": {"type": kind, **more}}


def ranges(refused=(), config=None, cluster=None, **request):
    config = {"constraints": [STRICT], **(config or {})}
    return Example(SHOP, config, list(refused), request=DEV | request, cluster=cluster or World())


EXAMPLES = {
    **{name: under(*rule) for name, rule in RULES.items()},
    "host access allowed": under(
        dict.fromkeys(("allowHostNetwork", "allowHostPID", "allowHostIPC", "allowHostPorts"), True),
        secured(ports=[{"hostPort": 80}], hostNetwork=True, hostPID=True, hostIPC=True),
    ),
    "fixed UID is set": under({"runAsUser": MUST | {"uid": 7}}, pod(), user(7)),
    "another UID": under({"runAsUser": MUST | {"uid": 7}}, user(8), [f"{OF_APP}runAsUser"]),
    "own range": under(
        {"runAsUser": RANGE["runAsUser"] | {"uidRangeMin": 5, "uidRangeMax": 9}}, pod(), user(5)
    ),
    "below the range": under(RANGE, user(999), [f"{OF_APP}runAsUser"]),
    "past its own range": under(
        {"runAsUser": RANGE["runAsUser"] | {"uidRangeMin": 5, "uidRangeMax": 9}},
        user(1000),
        [f"{OF_APP}runAsUser"],
    ),
    "fixed UID 0 is not marked": under({"runAsUser": MUST | {"uid": 0}}, pod(), secured({"runAsUser": 0})),
    "the pod's UID is not repeated": under(
        RANGE, secured(own={"runAsUser": 1001}), secured({"runAsNonRoot": True}, {"runAsUser": 1001})
    ),
    "an overridden UID of the pod does not count": under(RANGE, secured(AS_1000, {"runAsUser": 0})),
    "an init container gains defaults": under(
        RANGE,
        secured(AS_1000, initContainers=[DEBUG]),
        secured(AS_1000, initContainers=[DEBUG | {"securityContext": AS_1000}]),
    ),
    "namespace's range": under(RANGE, pod(), user(1000)),
    "last of the range": under(RANGE, user(1009)),
    "past the range": under(RANGE, user(1010), [f"{OF_APP}runAsUser"]),
    "range as start-end": under(RANGE, user(20), cluster=World(namespace(annotations={UID_RANGE: "10-20"}))),
    "inherited UID": under(RANGE, secured(own={"runAsUser": 0}), [f"{OF_POD}runAsUser"]),
    "container's UID wins": under(
        RANGE, secured({"runAsUser": 0}, {"runAsUser": 1000}), [f"{OF_APP}runAsUser"]
    ),
    "no annotation": under(RANGE, pod(), [""], cluster=World()),
    "bad annotation": under(RANGE, pod(), [""], cluster=World(namespace(annotations={UID_RANGE: "1000/0"}))),
    "no annotation drops only that SCC": among([scc("a", **RANGE), scc()], pod(), cluster=World()),
    "default range": under(
        RANGE, pod(), user(50), config={"namespaceDefaults": {"uidRange": "50/5"}}, cluster=World()
    ),
    "non-root is marked": under(NON_ROOT, pod(), secured({"runAsNonRoot": True})),
    "root UID": under(NON_ROOT, secured({"runAsUser": 0}), [f"{OF_APP}runAsUser"]),
    "runAsNonRoot false": under(NON_ROOT, secured(own={"runAsNonRoot": False}), [f"{OF_POD}runAsNonRoot"]),
    "non-root with a UID": under(NON_ROOT, user(5)),
    "root under RunAsAny": under({}, secured({"runAsUser": 0})),
    "a mark that is false stays": under({}, secured({"runAsUser": 3, "runAsNonRoot": False})),
    "any UID above 0 is marked": under({}, secured({"runAsUser": 3}), user(3)),
    "SELinux is set": under(
        {"seLinuxContext": MUST}, pod(), secured(own={"seLinuxOptions": {"level": "s0:c1,c2"}})
    ),
    "categories in any order": under(
        {"seLinuxContext": MUST}, secured(own={"seLinuxOptions": {"level": "s0:c2,c1"}})
    ),
    "other SELinux label": under(
        {"seLinuxContext": MUST},
        secured({"seLinuxOptions": {"type": "spc_t", "level": "s0"}}),
        [f"{OF_APP}seLinuxOptions.type", f"{OF_APP}seLinuxOptions.level"],
    ),
    "the SCC's own label": under(
        {"seLinuxContext": MUST | {"seLinuxOptions": LABEL}}, pod(), secured(own={"seLinuxOptions": LABEL})
    ),
    "its type, with the namespace's level": under(
        {"seLinuxContext": MUST | {"seLinuxOptions": {"type": "t"}}},
        pod(),
        secured(own={"seLinuxOptions": {"type": "t", "level": "s0:c1,c2"}}),
    ),
    "another SELinux user and role": under(
        {"seLinuxContext": MUST | {"seLinuxOptions": LABEL}},
        secured(own={"seLinuxOptions": LABEL | {"user": "x", "role": "x"}}),
        [f"{OF_POD}seLinuxOptions.user", f"{OF_POD}seLinuxOptions.role"],
    ),
    "no level in the namespace": under({"seLinuxContext": MUST}, pod(), [""], cluster=World()),
    "any label and groups by default": under(
        {}, secured(own={"seLinuxOptions": LABEL, "fsGroup": 0, "supplementalGroups": [0]})
    ),
    "the first of its own group ranges": under(
        dict.fromkeys(GROUPS, MUST | {"ranges": [{"min": 7, "max": 9}, {"min": 1, "max": 2}]}),
        pod(),
        secured(own={"fsGroup": 7, "supplementalGroups": [7]}),
    ),
    "group blocks come before the UID range": under(
        GROUPS,
        pod(),
        secured(own={"fsGroup": 5, "supplementalGroups": [5]}),
        cluster=World(annotated(SHOP, GROUP_RANGES, "5/2")),
    ),
    "groups from the UID range": under(
        GROUPS, pod(), secured(own={"fsGroup": 1000, "supplementalGroups": [1000]})
    ),
    "fsGroup is only the first ID": under(
        GROUPS, secured(own={"fsGroup": 1001, "supplementalGroups": [1001]}), [f"{OF_POD}fsGroup"]
    ),
    "blocks of groups": under(
        GROUPS,
        secured(own={"supplementalGroups": [6, 20, 7]}),
        [f"{OF_POD}supplementalGroups[2]"],
        cluster=World(namespace(annotations={GROUP_RANGES: "5/2,20-21"})),
    ),
    "own group ranges": under(
        {"fsGroup": MUST | {"ranges": [{"min": 1, "max": 9}]}}, secured(own={"fsGroup": 9})
    ),
    "absent volumes means all": under({"volumes": None}, mounting(nfs={})),
    "an empty list means none": under({"volumes": []}, mounting(secret={}), ["spec.volumes[0].secret"]),
    "hostPath, listed without its flag": under(
        {"volumes": ["hostPath"]}, mounting(hostPath={"path": "/"}), ["spec.volumes[0].hostPath"]
    ),
    "hostPath against *": under(
        {"volumes": ["*"]}, mounting(hostPath={"path": "/"}), ["spec.volumes[0].hostPath"]
    ),
    "hostPath by its flag": under(
        {"volumes": ["none"], "allowHostDirVolumePlugin": True}, mounting(hostPath={"path": "/"})
    ),
    "seccomp default": under(
        {"seccompProfiles": ["*", "localhost/a.json"]},
        pod(),
        secured(own=seccomp("Localhost", localhostProfile="a.json")),
    ),
    "another local profile": under(
        {"seccompProfiles": ["localhost/a.json"]},
        secured(own=seccomp("Localhost", localhostProfile="b.json")),
        [f"{OF_POD}seccompProfile"],
    ),
    "a listed profile that is not the default": under(
        {"seccompProfiles": ["runtime/default", "unconfined"]}, secured(own=seccomp("Unconfined"))
    ),
    "a default capability may be added": under({"defaultAddCapabilities": ["KILL"]}, capable(add=["KILL"])),
    "an unchanged list is not sorted": under(
        {"requiredDropCapabilities": ["KILL"]}, capable(drop=["KILL", "CHOWN"])
    ),
    "any seccomp": under({"seccompProfiles": ["*"]}, secured(seccomp("Unconfined"))),
    "other seccomp": under(
        {"seccompProfiles": ["runtime/default"]}, secured(seccomp("Unconfined")), [f"{OF_APP}seccompProfile"]
    ),
    "privileged gains no escalation default": under(
        {"allowPrivilegedContainer": True, "defaultAllowPrivilegeEscalation": False}, ROOTFUL
    ),
    "host users": under({"userNamespaceLevel": "RequirePodLevel"}, pod(), ["spec.hostUsers"]),
    "own users": under({"userNamespaceLevel": "RequirePodLevel"}, secured(hostUsers=False)),
    "lower score first": among([LOOSE | {"metadata": {"name": "a"}}, STRICT], pod(), FILLED, by="strict"),
    "priority before score": among([STRICT, LOOSE | {"priority": 1}], pod(), by="unbound"),
    "an unset priority is 0": among([STRICT | {"priority": -1}, LOOSE], pod(), by="unbound"),
    "an SCC that is not usable is passed over": among(
        [STRICT, THEIRS | {"priority": 1}], pod(), FILLED, by="strict"
    ),
    "then the name": among([scc("b"), scc("a")], pod(), by="a"),
    "no defaults from a loser": among([STRICT, LOOSE], ROOTFUL, by="unbound"),
    "one SCC for the whole pod": among(
        [LOOSE, scc(allowHostPID=True)],
        secured({"privileged": True}, hostPID=True),
        [f"{OF_APP}privileged", "spec.hostPID"],
    ),
    "nobody's": among([THEIRS], pod(), [""]),
    "by group": under({"users": [], "groups": ["developers"]}, pod()),
    "by account": under({"users": [ACCOUNT]}, secured(serviceAccountName="builder")),
    "by the account's group": under({"users": [], "groups": ["system:serviceaccounts:shop"]}, pod()),
    "the default account": under({"users": ["system:serviceaccount:shop:default"]}, pod()),
    "a controller's pod is judged as the controller": under(
        {}, pod(), [""], request=by("system:serviceaccount:kube-system:replicaset-controller")
    ),
    "RBAC in another namespace": among(
        [THEIRS], pod(), [""], cluster=Granting("dev", **USE | {"namespace": "x"}, name="unbound")
    ),
    "by RBAC": among([THEIRS], pod(), by="unbound", cluster=Granting("dev", **USE, name="unbound")),
    "by the account's RBAC": among(
        [THEIRS],
        secured(serviceAccountName="builder"),
        by="unbound",
        cluster=Granting(ACCOUNT, **USE, name="unbound"),
    ),
    "RBAC switched off": among(
        [THEIRS], pod(), [""], config={"accessReviews": False}, cluster=Granting("dev", **USE, name="unbound")
    ),
    "a forged annotation is replaced": among(
        [STRICT, LOOSE], annotated(pod(), CHOSEN, "unbound"), FILLED, by="strict"
    ),
    "required": among([STRICT, LOOSE], annotated(pod(), REQUIRED, "unbound"), by="unbound"),
    "required but not usable": among([STRICT, THEIRS], annotated(pod(), REQUIRED, "unbound"), [""]),
    "required, with no other to fall back on": among(
        [STRICT, LOOSE], annotated(ROOTFUL, REQUIRED, "strict"), [f"{OF_APP}privileged"]
    ),
    "required but unknown": among(
        [STRICT], annotated(pod(), REQUIRED, "x"), [f"metadata.annotations[{REQUIRED}]"]
    ),
    "required cannot change": among(
        [STRICT],
        annotated(FILLED, REQUIRED, "strict"),
        [f"metadata.annotations[{REQUIRED}]"],
        request=updating(FILLED),
    ),
    "update keeps its SCC": among(
        [STRICT, LOOSE | {"priority": 1}], annotated(FILLED, "a", "b"), by="strict", request=updating(FILLED)
    ),
    "update gains no defaults": among(
        [STRICT], annotated(pod(), "a", "b"), [f"{OF_APP}allowPrivilegeEscalation"], request=updating(pod())
    ),
    "update takes an SCC that changes nothing": among(
        [STRICT, LOOSE], annotated(pod(), "a", "b"), by="unbound", request=updating(pod())
    ),
    "status is not checked": among([THEIRS], ROOTFUL, by=None, request=updating(pod(), "status")),
    "only ephemeral containers gain defaults": among(
        [STRICT],
        secured(ephemeralContainers=[DEBUG]),
        [f"{OF_APP}allowPrivilegeEscalation"],
        request=updating(pod(), "ephemeralcontainers"),
    ),
    "update needs no mark": under(
        {}, annotated(secured({"runAsUser": 3}), "a", "b"), request=updating(secured({"runAsUser": 3}))
    ),
    "owners and finalizers": among(
        [THEIRS], pod(finalizers=["a/b"], ownerReferences=[{"name": "x"}]), by=None, request=updating(pod())
    ),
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
    "the cluster's SCCs": among([], pod(), cluster=storing(scc())),
    "a given SCC replaces the cluster's": among(
        [scc()],
        ROOTFUL,
        [f"{OF_APP}privileged"],
        config={"fromCluster": True},
        cluster=storing(scc(allowPrivilegedContainer=True)),
    ),
    "none anywhere": among([], pod(), [""]),
    "setting ranges": ranges([f"metadata.annotations[{key}]" for key in (UID_RANGE, MCS)]),
    "setting ranges through status": ranges(
        [f"metadata.annotations[{UID_RANGE}]"], **updating(namespace(annotations={MCS: "s0:c1,c2"}), "status")
    ),
    "keeping ranges": ranges(**updating(annotated(SHOP, "a", "b"))),
    "setting ranges by right": ranges(
        cluster=Granting("dev", verb="update", resource="namespaces", subresource="scc-ranges", name="shop")
    ),
    "unguarded ranges": ranges(config={"guardRanges": False}),
}
