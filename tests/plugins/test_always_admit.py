from tests.plugins.examples import Example, manifest
from tests.support.engine import chain, pod, release_of, validate

EXAMPLES = {
    operation: Example(pod(), request={"operation": operation})
    for operation in ("CREATE", "UPDATE", "DELETE", "CONNECT")
}


def test_later_steps_still_run():
    release = release_of(chain({"plugin": "AlwaysAdmit"}, {"plugin": "DenyIngresses"}))
    decision = validate(release, manifest("networking.k8s.io/v1", "Ingress"))
    assert [(result.title, result.status) for result in decision.results] == [
        ("AlwaysAdmit", "pass"),
        ("DenyIngresses", "fail"),
    ]
