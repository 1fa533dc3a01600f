from tests.admission.plugins.examples import Example
from tests.admission.plugins.world import World, pod_with, thing, updating
from tests.support.engine import pod


def priority_class(name, value, **fields):
    return thing("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **fields)


def ranked(value, policy="PreemptLowerPriority", **spec):
    return pod_with(priority=value, preemptionPolicy=policy, **spec)


BATCH = priority_class("batch", 5, preemptionPolicy="Never")
USUAL, HIGH = priority_class("usual", 10, globalDefault=True), priority_class("high", 20, globalDefault=True)
UPDATE = {"operation": "UPDATE"}
IN_BATCH = {"priorityClassName": "batch"}

EXAMPLES = {
    "no class": Example(pod(), becomes=ranked(0), cluster=World(BATCH)),
    "named class": Example(
        pod_with(**IN_BATCH), becomes=ranked(5, "Never", **IN_BATCH), cluster=World(BATCH, USUAL)
    ),
    "the lowest default": Example(
        pod(), becomes=ranked(10, priorityClassName="usual"), cluster=World(HIGH, USUAL)
    ),
    "missing class": Example(pod_with(**IN_BATCH), refused=["spec.priorityClassName"], cluster=World(USUAL)),
    "other values": Example(
        ranked(0, **IN_BATCH), refused=["spec.priority", "spec.preemptionPolicy"], cluster=World(BATCH)
    ),
    "a priority with no class": Example(ranked(1), refused=["spec.priority"], cluster=World()),
    "update omits both": Example(pod(), becomes=ranked(5, "Never"), request=updating(ranked(5, "Never"))),
    "update states both": Example(ranked(0), request=updating(ranked(5, "Never"))),
    "first default": Example(USUAL, cluster=World(BATCH)),
    "second default": Example(HIGH, refused=["globalDefault"], cluster=World(USUAL)),
    "not a default": Example(BATCH, cluster=World(USUAL)),
    "update the default": Example(USUAL, request=UPDATE, cluster=World(USUAL)),
    "update to a second default": Example(
        HIGH, refused=["globalDefault"], request=UPDATE, cluster=World(USUAL)
    ),
    "equal values": Example(ranked(5, "Never", **IN_BATCH), cluster=World(BATCH)),
    "update omits one": Example(
        pod_with(priority=5), becomes=ranked(5, "Never"), request=updating(ranked(5, "Never"))
    ),
    "create the default again": Example(USUAL, refused=["globalDefault"], cluster=World(USUAL)),
}
