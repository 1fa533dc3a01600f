import json

from admission.plugins.pod_toleration_restriction import DEFAULTS, WHITELIST
from tests.admission.plugins.world import World, namespace, sized, tolerating

ANY_A, ANY_B = {"key": "a", "operator": "Exists"}, {"key": "b", "operator": "Exists"}
A_IS_1 = {"key": "a", "operator": "Equal", "value": "1"}
EVICT = ANY_A | {"effect": "NoExecute"}
PRESSURE = {"key": "node.kubernetes.io/memory-pressure", "operator": "Exists", "effect": "NoSchedule"}
BURSTABLE = {"containers": [sized({"cpu": "1"})]}
FIRST, UPDATE = ["spec.tolerations[0]"], {"operation": "UPDATE"}
HEAD = {"apiVersion": "podtolerationrestriction.admission.k8s.io/v1alpha1", "kind": "Configuration"}


def own(*tolerations):
    return {"tolerations": list(tolerations)}


def annotated(key, value):
    return World(namespace(annotations={key: value if isinstance(value, str) else json.dumps(value)}))


def seconds(number):
    return EVICT | {"tolerationSeconds": number}


COVERS = {
    "identical": ({"key": "a", "value": "1"}, {"key": "a", "value": "1"}, True),
    "any value": (ANY_A, A_IS_1, True),
    "any key": ({"operator": "Exists"}, seconds(1), True),
    "another key": (ANY_B, ANY_A, False),
    "not every key": (ANY_A, {"operator": "Exists"}, False),
    "another effect": (EVICT, ANY_A | {"effect": "NoSchedule"}, False),
    "not every effect": (EVICT, ANY_A, False),
    "fewer seconds": (seconds(5), seconds(0), True),
    "as many seconds": (seconds(5), seconds(5) | A_IS_1, True),
    "every effect": (ANY_A, EVICT, True),
    "more seconds": (seconds(0), seconds(1), False),
    "for ever": (seconds(5), EVICT, False),
    "the same value": ({"key": "a", "value": "1"}, A_IS_1, True),
    "an implicit Equal": (A_IS_1, {"key": "a", "value": "1"}, False),
    "another value": (A_IS_1, A_IS_1 | {"value": "2"}, False),
    "not every value": (A_IS_1, ANY_A, False),
}

EXAMPLES = {
    "nothing configured": tolerating(own(ANY_A, ANY_A)),
    "defaults": tolerating(own(ANY_B), [ANY_B, ANY_A], config=HEAD | {"default": [ANY_A]}),
    "annotated defaults": tolerating(
        {}, [ANY_B], config={"default": [ANY_A]}, cluster=annotated(DEFAULTS, [ANY_B])
    ),
    **{
        f"{key} is {text!r}": tolerating(own(ANY_B), config={field: [ANY_A]}, cluster=annotated(key, text))
        for field, key in (("default", DEFAULTS), ("whitelist", WHITELIST))
        for text in ("", "[]")
    },
    "no defaults on update": tolerating({}, config={"default": [ANY_A]}, request=UPDATE),
    "a covered one is dropped": tolerating(own(A_IS_1, ANY_B), [ANY_B, ANY_A], config={"default": [ANY_A]}),
    "of equal ones the first stays": tolerating(own(ANY_A, ANY_B), config={"default": [ANY_A]}),
    "memory pressure": tolerating(BURSTABLE, [PRESSURE]),
    "an init container's limit": tolerating(
        {"initContainers": [sized(limits={"memory": "1Gi"})]}, [PRESSURE]
    ),
    "pod-level resources": tolerating({"resources": {"requests": {"cpu": "1"}}}, [PRESSURE]),
    "best effort": tolerating({"containers": [sized({"cpu": "0", "ephemeral-storage": "1Gi"})]}),
    "an update only appends": tolerating(
        BURSTABLE | own(A_IS_1, ANY_A), [A_IS_1, ANY_A, PRESSURE], request=UPDATE
    ),
    "covered on update": tolerating(BURSTABLE | own({"operator": "Exists"}), request=UPDATE),
    "memory pressure needs listing": tolerating(
        BURSTABLE, [PRESSURE], config={"whitelist": [ANY_A]}, refused=FIRST
    ),
    "annotated whitelist": tolerating(
        own(ANY_A),
        config={"whitelist": [ANY_A]},
        cluster=annotated(WHITELIST, [ANY_B]),
        refused=FIRST,
        request=UPDATE,
    ),
    **{
        f"whitelist: {title}": tolerating(
            own(narrow), config={"whitelist": [wide]}, refused=[] if covers else FIRST
        )
        for title, (wide, narrow, covers) in COVERS.items()
    },
    "pod-level zeros hide the containers": tolerating(BURSTABLE | {"resources": {"requests": {"cpu": "0"}}}),
    "a covered default is not added": tolerating(own(ANY_A), config={"default": [A_IS_1]}),
    "each must be covered": tolerating(
        own(ANY_A, ANY_B), config={"whitelist": [ANY_A]}, refused=["spec.tolerations[1]"]
    ),
    "any entry will do": tolerating(own(ANY_B), config={"whitelist": [ANY_A, ANY_B]}),
}
