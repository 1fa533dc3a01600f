from admission.values import with_value
from tests.admission.plugins.examples import Example
from tests.admission.plugins.world import APP, DEBUG, pod_with, updating
from tests.support.engine import pod

ALWAYS, NEVER = {"imagePullPolicy": "Always"}, {"imagePullPolicy": "Never"}


def full(policy):
    own = {"imagePullPolicy": policy}
    volumes = [
        {"name": "tmp", "emptyDir": {}},
        {"name": "data", "image": {"reference": "data:1", "pullPolicy": policy}},
    ]
    return pod_with(containers=[APP | own], initContainers=[DEBUG | own], volumes=volumes)


def debugged(*added):
    return pod_with(ephemeralContainers=[DEBUG | {"name": "earlier"} | NEVER, *added])


EXAMPLES = {
    "unset": Example(pod(), becomes=pod_with(containers=[APP | ALWAYS])),
    "containers and volumes": Example(full("Never"), becomes=full("Always")),
    "already so": Example(full("Always")),
    "update with the same images": Example(full("Never"), request=updating(full("Never"))),
    "an image from elsewhere in the pod": Example(
        pod_with(containers=[DEBUG]), request=updating(full("Never"))
    ),
    "new image": Example(pod_with(containers=[DEBUG | ALWAYS]), request=updating(pod())),
    "new image, from a manifest with another policy": Example(
        pod_with(containers=[DEBUG | NEVER]),
        becomes=pod_with(containers=[DEBUG | ALWAYS]),
        request=updating(pod_with(containers=[APP | ALWAYS])),
    ),
    "new image in an older pod": Example(
        pod_with(containers=[DEBUG | NEVER]),
        refused=["spec.containers[0].imagePullPolicy"],
        request=updating(pod()),
    ),
    "only the added ephemeral container": Example(
        debugged(DEBUG | NEVER),
        becomes=debugged(DEBUG | ALWAYS),
        request=updating(debugged(), "ephemeralcontainers"),
    ),
    "a new image in a volume alone": Example(
        with_value(full("Never"), ("spec", "volumes", 1, "image", "reference"), "data:2"),
        request=updating(full("Never")),
    ),
    "a status": Example(pod_with(containers=[DEBUG]), request=updating(pod(), "status")),
}
