from tests.admission.plugins.examples import messages
from tests.admission.plugins.tables.always_pull_images import EXAMPLES
from tests.admission.policies.kyverno.policies import policy
from tests.support.engine import chain, mutate, pod, release_of


def test_validation_lists_each_field():
    assert messages(EXAMPLES["containers and volumes"].validated("AlwaysPullImages")) == [
        f"spec.{place}: the pull policy is not Always; set it to Always"
        for place in (
            "initContainers[0].imagePullPolicy",
            "containers[0].imagePullPolicy",
            "volumes[1].image.pullPolicy",
        )
    ]
    assert messages(EXAMPLES["only the added ephemeral container"].validated("AlwaysPullImages")) == [
        "spec.ephemeralContainers[1].imagePullPolicy: the pull policy is not Always; set it to Always"
    ]


def test_an_older_pod_is_told_why():
    assert messages(EXAMPLES["new image in an older pod"].validated("AlwaysPullImages")) == [
        "spec.containers[0].imagePullPolicy: the pull policy is not Always; it cannot change, so replace the pod to use a new image"
    ]


def test_a_container_that_a_later_step_adds_pulls_too():
    sidecar = policy("mutate: {patchStrategicMerge: {spec: {containers: [{name: proxy, image: proxy}]}}}")
    release = release_of(sidecar, chain({"plugin": "AlwaysPullImages"}, {"policy": "p"}))
    containers = mutate(release, pod()).object["spec"]["containers"]
    assert [container.get("imagePullPolicy") for container in containers] == ["Always"] * 2
