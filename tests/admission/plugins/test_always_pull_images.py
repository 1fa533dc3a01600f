from tests.admission.plugins.examples import messages
from tests.admission.plugins.tables.always_pull_images import EXAMPLES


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
