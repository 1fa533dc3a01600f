from admission.values import format_path, with_value
from tests.admission.plugins.examples import Example, manifest
from tests.admission.plugins.openshift import by, right
from tests.admission.plugins.world import MIRROR, World, pod_with, updating
from tests.support.engine import pod

CONFIG = {"kind": "PodNodeConstraintsConfig", "nodeSelectorLabelBlacklist": ["zone"]}
AFFINITY = CONFIG | {"checkNodeAffinity": True}
PINNED = pod_with(nodeName="n1")
NODE_NAME = ["spec.nodeName"]
TEMPLATE = ("spec", "template")
WORKLOADS = {
    "PodTemplate": ("v1", ("template",)),
    "ReplicationController": ("v1", TEMPLATE),
    **dict.fromkeys(("Deployment", "ReplicaSet", "StatefulSet"), ("apps/v1", TEMPLATE)),
    "Job": ("batch/v1", TEMPLATE),
    "CronJob": ("batch/v1", ("spec", "jobTemplate", *TEMPLATE)),
    "DeploymentConfig": ("apps.openshift.io/v1", TEMPLATE),
}
REQUIRED = ("requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
TERM = {"matchExpressions": [{"key": "disk"}, {"key": "zone"}]}
NEAR = pod_with(
    affinity={
        "nodeAffinity": with_value({PREFERRED: [{"preference": TERM}]}, REQUIRED, [{"matchFields": [{}]}])
    }
)


def workload(kind, api_version="apps/v1", path=TEMPLATE, **metadata):
    return with_value(manifest(api_version, kind, **metadata), path, PINNED)


def row(subject, refused=(), config=CONFIG, grants=(), **request):
    return Example(subject, config, list(refused), request=request, cluster=World(grants=grants))


DEPLOYMENT = workload("Deployment")
STATIC = pod(spec={"nodeName": "n1"}, annotations=MIRROR)
EXAMPLES = {
    "no choice": row(pod_with(nodeSelector={"disk": "zone"})),
    "nodeName, even with no list": row(PINNED, NODE_NAME, {}),
    "a listed key": row(pod_with(nodeSelector={"zone": ""}), ["spec.nodeSelector.zone"]),
    "with the right": row(PINNED, grants=[right("create", "pods/binding")]),
    "the right in another namespace": row(
        PINNED, NODE_NAME, grants=[right("create", "pods/binding", namespace="x")]
    ),
    "a pod's update": row(PINNED, **updating(PINNED)),
    **{
        kind: row(workload(kind, version, path), [format_path((*path, "spec", "nodeName"))])
        for kind, (version, path) in WORKLOADS.items()
    },
    "DaemonSet": row(workload("DaemonSet")),
    "an update that keeps it": row(DEPLOYMENT, ["spec.template.spec.nodeName"], **updating(DEPLOYMENT)),
    "a subresource": row(DEPLOYMENT, **updating(DEPLOYMENT, "status")),
    "a finalizer goes": row(DEPLOYMENT, **updating(workload("Deployment", finalizers=["a"]))),
    "a node's mirror pod": row(STATIC, **by("system:node:n1", "system:nodes")),
    "for another node": row(STATIC, NODE_NAME, **by("system:node:n2", "system:nodes")),
    "a node's other pod": row(PINNED, NODE_NAME, **by("system:node:n1", "system:nodes")),
    "affinity": row(NEAR),
    "affinity, when asked": row(
        NEAR,
        [
            f"spec.affinity.nodeAffinity.{'.'.join(REQUIRED)}[0].matchFields[0]",
            f"spec.affinity.nodeAffinity.{PREFERRED}[0].preference.matchExpressions[1]",
        ],
        AFFINITY,
    ),
}
