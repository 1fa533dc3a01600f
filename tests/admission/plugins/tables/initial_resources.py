from tests.admission.plugins.examples import Example
from tests.admission.plugins.kit.constraints.rows import annotated
from tests.admission.plugins.world import pod_with, sized, updating
from tests.support.engine import pod

ANY = {"image": "docker.io/library/nginx", "cpu": "1m", "memory": "1Mi"}
HERE = {"image": "nginx", "namespace": "shop", "cpu": "2m"}
TAGGED = {"image": "nginx", "tag": "1.27", "cpu": "3m"}
EXACT = TAGGED | {"namespace": "shop", "cpu": 4}
BOTH = {"cpu": "1m", "memory": "1Mi"}


def row(
    estimates, before, after=None, note="cpu, memory request for container app", group="containers", **spec
):
    note = f"Initial Resources plugin set: {note}"
    becomes = after and annotated(
        pod_with(**{group: [after]}, **spec), "kubernetes.io/initial-resources", note
    )
    return Example(pod_with(**{group: [before]}, **spec), {"estimates": estimates}, becomes=becomes)


EXAMPLES = {
    "both": row([ANY], sized(), sized(BOTH)),
    "namespace beats any": row([ANY, HERE], sized(), sized(BOTH | {"cpu": "2m"})),
    "tag beats namespace": row([ANY, HERE, TAGGED], sized(), sized(BOTH | {"cpu": "3m"})),
    "tag and namespace beat all": row([ANY, HERE, TAGGED, EXACT], sized(), sized(BOTH | {"cpu": "4"})),
    "for something else": row(
        [HERE | {"namespace": "x"}, TAGGED | {"tag": "1"}, ANY | {"image": "x/nginx"}], sized()
    ),
    "a request stays": row(
        [ANY], sized({"cpu": "9"}), sized(BOTH | {"cpu": "9"}), "memory request for container app"
    ),
    "limits count": row([ANY], sized(limits=BOTH)),
    "the pod's own resources count": row([ANY], sized(), resources={"limits": BOTH}),
    "init container, from a registry with a port": row(
        [ANY | {"image": "registry.example:5000/job", "tag": "latest"}],
        sized(image="registry.example:5000/job"),
        sized(BOTH, image="registry.example:5000/job"),
        "cpu, memory request for init container app",
        "initContainers",
    ),
    "bad image": row([ANY], sized(image="not an image")),
    "update": Example(pod(), {"estimates": [ANY]}, request=updating(pod())),
    "a limit for one resource": row(
        [ANY],
        sized(limits={"cpu": "9"}),
        sized({"memory": "1Mi"}, {"cpu": "9"}),
        "memory request for container app",
    ),
    "init containers come first": Example(
        pod_with(containers=[sized()], initContainers=[sized()]),
        {"estimates": [HERE]},
        becomes=annotated(
            pod_with(containers=[sized({"cpu": "2m"})], initContainers=[sized({"cpu": "2m"})]),
            "kubernetes.io/initial-resources",
            "Initial Resources plugin set: cpu request for init container app; cpu request for container app",
        ),
    ),
}
