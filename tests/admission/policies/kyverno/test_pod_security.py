"""`validate.podSecurity`, with exclusions in the rule or in a PolicyException."""

import pytest

from admission.documents.yaml import load_value
from tests.admission.policies.kyverno.policies import (
    exception,
    kyverno_verdicts,
    our_verdicts,
    policy,
    workload,
)

CAPABLE = (
    "containers: [{name: a, image: 'nginx:1', securityContext: {capabilities: {add: [SYS_TIME, NET_RAW]}}}]"
)
HOST_PATH = "volumes: [{name: v, hostPath: {path: /var/log}}]"
PORT = "containers: [{name: a, image: nginx, ports: [{containerPort: 1, hostPort: 80}]}]"
STRICT = "containers: [{name: a, image: nginx, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]"
ROOTLESS = f"{STRICT}, securityContext: {{runAsNonRoot: true, seccompProfile: {{type: RuntimeDefault}}}}"
ADDED = "controlName: Capabilities, images: ['nginx*'], restrictedField: 'spec.containers[*].securityContext.capabilities.add'"
PATHS = "controlName: HostPath Volumes, restrictedField: 'spec.volumes[*].hostPath'"

CASES = {  # name: (level, the pod's spec, exclusions, whether they cover it)
    "pod's control": ("baseline", "hostPID: true", ["controlName: Host Namespaces"], True),
    "another control": ("baseline", "hostPID: true", ["controlName: Sysctls"], False),
    "another field": (
        "baseline",
        "hostPID: true",
        ["controlName: Host Namespaces, restrictedField: spec.hostIPC, values: ['true']"],
        False,
    ),
    "by image": ("baseline", CAPABLE, ["controlName: Capabilities, images: ['nginx*']"], True),
    "another image": ("baseline", CAPABLE, ["controlName: Capabilities, images: [redis]"], False),
    "every value": ("baseline", CAPABLE, [f"{ADDED}, values: [SYS_TIME, 'NET_*']"], True),
    "one value of two": ("baseline", CAPABLE, [f"{ADDED}, values: [SYS_TIME]"], False),
    "a number": (
        "baseline",
        PORT,
        [
            "controlName: Host Ports, images: ['*'], restrictedField: 'spec.containers[*].ports[*].hostPort', values: ['80']"
        ],
        True,
    ),
    "host path": ("baseline", HOST_PATH, [f"{PATHS}, values: ['/var/*']"], True),
    "another host path": ("baseline", HOST_PATH, [f"{PATHS}, values: [/etc]"], False),
    "one of a volume's two controls": (
        "restricted",
        f"{ROOTLESS}, {HOST_PATH}",
        ["controlName: Volume Types"],
        False,
    ),
    "both of them": (
        "restricted",
        f"{ROOTLESS}, {HOST_PATH}",
        ["controlName: Volume Types", "controlName: HostPath Volumes"],
        True,
    ),
    "unset, by image": (
        "restricted",
        STRICT,
        ["controlName: Seccomp, images: ['*']", "controlName: Running as Non-root, images: ['*']"],
        True,
    ),
    "unset, for the pod": (
        "restricted",
        STRICT,
        ["controlName: Seccomp", "controlName: Running as Non-root"],
        True,
    ),
}
SAFE = "securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}"
IN_CONTAINER = "images: ['*'], restrictedField: 'spec.containers[*].securityContext"
ESCALATION = f"controlName: Privilege Escalation, {IN_CONTAINER}.allowPrivilegeEscalation'"
DROP = f"controlName: Capabilities, {IN_CONTAINER}.capabilities.drop'"
MAY_ESCALATE = f"{SAFE}, {STRICT.replace('allowPrivilegeEscalation: false, ', '')}"
DROPS_ONE = f"{SAFE}, {STRICT.replace('ALL', 'CHOWN')}"
NFS = f"{ROOTLESS}, volumes: [{{name: v, nfs: {{server: a, path: /}}}}]"
BY_VALUE = {  # Kyverno excuses every field that is not set
    "unset, for one value": ("restricted", MAY_ESCALATE, [f"{ESCALATION}, values: ['true']"], False),
    "unset, for any value": ("restricted", MAY_ESCALATE, [f"{ESCALATION}, values: ['*']"], True),
    "unset, for no value": ("restricted", MAY_ESCALATE, [f"{ESCALATION}, values: ['']"], True),
    "unset on the pod, for one value": (
        "restricted",
        STRICT,
        ["controlName: Seccomp, values: [Unconfined]", "controlName: Running as Non-root"],
        False,
    ),
    "drops what is listed": ("restricted", DROPS_ONE, [f"{DROP}, values: [CHOWN]"], True),
    "drops something else": ("restricted", DROPS_ONE, [f"{DROP}, values: [KILL]"], False),
    "need not drop all": ("restricted", DROPS_ONE, [f"{DROP}, values: [ALL]"], True),
    "a volume type by its field": (
        "restricted",
        NFS,
        ["controlName: Volume Types, restrictedField: 'spec.volumes[*].nfs', values: [a]"],
        True,
    ),
}


def documents_of(name, level, exclusions, in_exception):
    listed = f"[{', '.join(f'{{{one}}}' for one in exclusions)}]"
    rule = f"validate: {{podSecurity: {{level: {level}, version: latest, exclude: {'[]' if in_exception else listed}}}}}"
    match = f"match: {{resources: {{kinds: [Pod], namespaces: [{name}]}}}}"
    return policy(f"{match}\n{rule}", name=name), exception(name, ["*"], podSecurity=load_value(listed))


@pytest.mark.parametrize("in_exception", [False, True], ids=["in the rule", "in an exception"])
@pytest.mark.parametrize(
    "level, spec, exclusions, covered", (CASES | BY_VALUE).values(), ids=list(CASES | BY_VALUE)
)
def test_exclusions(level, spec, exclusions, covered, in_exception):
    documents = documents_of("shop", level, exclusions, in_exception)[: 1 + in_exception]
    for kind in ("Pod", "CronJob"):
        verdicts = list(our_verdicts(documents, [workload(kind, f"spec: {{{spec}}}")]).values())
        assert verdicts == (["fail"] if not covered else [] if in_exception else ["pass"])


@pytest.mark.servers
@pytest.mark.parametrize("in_exception", [False, True], ids=["in the rule", "in an exception"])
def test_kyverno_gives_the_same(kyverno, tmp_path, in_exception):
    policies, exceptions, pods = [], [], []
    for number, (level, spec, exclusions, _) in enumerate(CASES.values()):
        one, its_exception = documents_of(name := f"c{number}", level, exclusions, in_exception)
        policies.append(one)
        exceptions += [its_exception] * in_exception
        pods.append(workload(pod=f"spec: {{{spec}}}", name=name, namespace=name))
    theirs = kyverno_verdicts(
        kyverno, tmp_path, policies, pods, **{"exception": exceptions} if exceptions else {}
    )
    assert our_verdicts(policies + exceptions, pods) == theirs
