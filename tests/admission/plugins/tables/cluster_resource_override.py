from admission.plugins.cluster_resource_override import ANNOTATION
from tests.admission.plugins.examples import Example
from tests.admission.plugins.openshift import limit_range
from tests.admission.plugins.world import World, namespace, sized, updating
from tests.support.engine import pod

MEMORY, LIMIT, CPU = "memoryRequestToLimitPercent", "limitCPUToMemoryPercent", "cpuRequestToLimitPercent"
CONFIG = {"apiVersion": "v1", "kind": "ClusterResourceOverrideConfig", MEMORY: 50, LIMIT: 200, CPU: 25}
HALF = sized(limits={"memory": "512Mi"})
DONE = sized({"memory": "256Mi", "cpu": "250m"}, {"memory": "512Mi", "cpu": "1"})


def row(before, after=None, *objects, config=CONFIG, group="containers", home="shop", **request):
    first, second = (pod(namespace=home, spec={group: [one]}) for one in (before, after))
    return Example(first, config, [], after and second, request, World(*objects))


def derived(memory, request, limit, share, *objects):
    after = sized({"memory": request, "cpu": share}, {"memory": memory, "cpu": limit})
    return row(sized(limits={"memory": memory}), after, *objects)


def least(memory, cpu, kind="Container"):
    return {"type": kind, "min": {"memory": memory, "cpu": cpu}}


FLOORS = limit_range(least("80Mi", "150m"), least("64Mi", "100m"), least("1Mi", "1m", "Pod"))
FULL = sized({"memory": "1", "cpu": "1"}, {"memory": "100Mi", "cpu": "1"})
EXAMPLES = {
    "binary": derived("512Mi", "256Mi", "1", "250m"),
    "decimal": derived("1G", "500M", "1862m", "465m"),
    "rounded down to Mi": derived("5Mi", "2Mi", "9m", "2m"),
    "rounded down to M": derived("5M", "2M", "9m", "2m"),
    "no ceiling": row(
        sized(limits={"memory": "512Mi", "cpu": "1m"}),
        DONE,
        limit_range({"type": "Container", "max": {"cpu": "500m"}}),
    ),
    "raised past its own limit": derived("512Ki", "1Mi", "1m", "1m"),
    **{
        f"{percent}% of memory, in whole numbers": row(
            sized(limits={"memory": "100Mi"}),
            sized({"memory": f"{percent}Mi"}, {"memory": "100Mi"}),
            config={MEMORY: percent},
        )
        for percent in (29, 57, 58)
    },
    "a subresource": row(HALF, subResource="binding"),
    "the least": derived("1Mi", "1Mi", "1m", "1m"),
    "the smallest minimum": row(
        FULL, sized({"memory": "64Mi", "cpu": "100m"}, {"memory": "100Mi", "cpu": "195m"}), FLOORS
    ),
    "an init container": row(HALF, DONE, group="initContainers"),
    "no limits": row(sized({"cpu": "1"})),
    "only a CPU limit, in whole numbers": row(
        sized(limits={"cpu": "100m"}), sized({"cpu": "29m"}, {"cpu": "100m"}), config=CONFIG | {CPU: 29}
    ),
    "steps that are off": row(HALF, sized({"memory": "256Mi"}, {"memory": "512Mi"}), config={MEMORY: 50}),
    "switched on": row(HALF, DONE, namespace(annotations={ANNOTATION: "true"})),
    "switched off": row(HALF, None, namespace(annotations={ANNOTATION: "True"})),
    **{name: row(HALF, home=name) for name in ("kube", "kubernetes-x", "openshift-logging")},
    "a name that only starts alike": row(HALF, DONE, home="kubeflow"),
    "an update": row(HALF, **updating(pod())),
}
