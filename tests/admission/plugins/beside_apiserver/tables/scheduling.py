import json

from admission.plugins.pod_node_selector import ANNOTATION
from admission.plugins.pod_toleration_restriction import DEFAULTS, WHITELIST
from tests.admission.plugins.beside_apiserver.cases import Case, Table, create, patch
from tests.admission.plugins.tables.default_toleration_seconds import stay
from tests.admission.plugins.tables.limit_pod_hard_anti_affinity_topology import HOST, ZONE, apart
from tests.admission.plugins.tables.pod_toleration_restriction import (
    A_IS_1,
    ANY_A,
    ANY_B,
    BURSTABLE,
    COVERS,
    HEAD,
)
from tests.admission.plugins.tables.priority import BATCH, HIGH, USUAL
from tests.admission.plugins.world import pod_with, sized
from tests.support.engine import pod

SELECTORS = {
    "podNodeSelectorPluginConfig": {"clusterDefaultNodeSelector": "pool=general", "pci": "pool=pci,disk=ssd"}
}
TOLERATIONS = HEAD | {"default": [{"key": "everywhere", "operator": "Exists"}]}
NODE_FAILURES = [stay("not-ready"), stay("unreachable")]
LABEL = {"metadata": {"labels": {"a": "b"}}}
GPU = {
    "containers": [sized(limits={"example.com/gpu": 1})],
    "initContainers": [sized(limits={"a.io/fpga": 1}, name="init")],
}
REFUSED = {"status": 500, "ours": 403}


def selecting(name="web", **pairs):
    return pod(name, spec={"nodeSelector": pairs})


def whitelisted(entry, spec, **expected):
    annotations = {DEFAULTS: "", WHITELIST: json.dumps([entry, *NODE_FAILURES])}
    return Case(create(pod(spec=spec), **expected), annotations=annotations)


TABLES = [
    Table(
        "PodNodeSelector",
        {
            "cluster default": Case(create(selecting(disk="ssd"), shows='"pool": "general"')),
            "conflict": Case(create(selecting(pool="other"), 403)),
            "annotation": Case(create(pod(), shows='"a": "2"'), annotations={ANNOTATION: " a = 1 ,a=2, b="}),
            "empty annotation": Case(create(selecting(pool="other")), annotations={ANNOTATION: ""}),
            "malformed annotation": Case(create(pod(), 500), annotations={ANNOTATION: "a!=b"}),
            "whitelist": Case(
                create(selecting(disk="hdd"), 403),
                create(selecting(disk="ssd")),
                annotations={ANNOTATION: "pool=pci"},
                namespace="pci",
            ),
        },
        config=SELECTORS,
        upstream_config=SELECTORS,
    ),
    Table(
        "LimitPodHardAntiAffinityTopology",
        {
            "by host": Case(create(apart(HOST))),
            "by zone": Case(create(apart(HOST, ZONE), 403)),
            "affinity by zone": Case(create(apart(ZONE, kind="podAffinity"))),
        },
    ),
    Table(
        "Priority",
        {
            "default class": Case(create(pod(), shows='"priorityClassName": "usual"')),
            "named class": Case(create(pod_with(priorityClassName="batch"), shows='"Never"')),
            "system class": Case(
                create(pod_with(priorityClassName="system-node-critical"), shows="2000001000")
            ),
            "missing class": Case(create(pod_with(priorityClassName="gone"), 403)),
            "own values": Case(
                create(pod_with(priority=11), 403),
                create(pod_with(preemptionPolicy="Never"), 403),
                create(pod_with(priority=10)),
            ),
            "update omits them": Case(
                create(pod()),
                patch(pod(), {"spec": {"priority": None, "preemptionPolicy": None}}, shows='"priority": 10'),
            ),
            "one default": Case(
                create(HIGH, 403), patch(BATCH, {"globalDefault": True}, 403), patch(USUAL, LABEL)
            ),
        },
        given=[BATCH, USUAL],
    ),
    Table(
        "ExtendedResourceToleration",
        {
            "containers and init containers": Case(
                create(pod(spec=GPU), shows='"key": "a.io/fpga"'), patch(pod(), LABEL)
            ),
            "beside a broader one": Case(
                create(
                    pod(spec=GPU | {"tolerations": [{"operator": "Exists"}]}),
                    shows='"key": "example.com/gpu"',
                )
            ),
            "native resources": Case(create(pod_with(containers=[sized(limits={"kubernetes.io/a": 1})]))),
        },
    ),
    Table(
        "DefaultTolerationSeconds",
        {
            "both": Case(create(pod(), shows='"tolerationSeconds": 60')),
            "own seconds": Case(create(pod_with(tolerations=[stay("not-ready", 5)]))),
            "every key": Case(create(pod_with(tolerations=[{"operator": "Exists", "effect": "NoExecute"}]))),
            "another effect": Case(
                create(pod_with(tolerations=[{"operator": "Exists", "effect": "NoSchedule"}]))
            ),
        },
        config={"defaultUnreachableTolerationSeconds": 60},
        upstream_flags=("--default-unreachable-toleration-seconds=60",),
    ),
    Table(
        "PodTolerationRestriction",
        {
            "configured default": Case(create(pod(), shows="everywhere")),
            "merged defaults": Case(
                create(
                    pod_with(tolerations=[A_IS_1, ANY_B, ANY_B]), shows='"key": "a", "operator": "Exists"'
                ),
                annotations={DEFAULTS: json.dumps([ANY_A, ANY_B])},
            ),
            "memory pressure": Case(
                create(pod(spec=BURSTABLE), shows="memory-pressure"), patch(pod(), LABEL)
            ),
            "pod-level resources": Case(
                create(pod_with(resources={"limits": {"cpu": "1"}}), shows="memory-pressure")
            ),
            "bad JSON": Case(create(pod(), 500), annotations={DEFAULTS: "[{"}),
            "memory pressure needs listing": whitelisted(ANY_A, BURSTABLE, **REFUSED),
            **{
                f"whitelist: {title}": whitelisted(
                    wide, {"tolerations": [narrow]}, **{} if covers else REFUSED
                )
                for title, (wide, narrow, covers) in COVERS.items()
            },
        },
        config=TOLERATIONS,
        upstream_config=TOLERATIONS,
    ),
]
