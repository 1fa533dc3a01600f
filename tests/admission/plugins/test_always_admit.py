from tests.admission.plugins.examples import Example, manifest
from tests.support.engine import chain, pod, release_of, validate


def test_later_steps_still_run():
    release = release_of(chain({"plugin": "AlwaysAdmit"}, {"plugin": "DenyIngresses"}))
    decision = validate(release, manifest("networking.k8s.io/v1", "Ingress"))
    assert [(result.title, result.status) for result in decision.results] == [
        ("AlwaysAdmit", "pass"),
        ("DenyIngresses", "fail"),
    ]


def test_it_meets_subresources_in_both_phases():
    example = Example(pod(), request={"operation": "CONNECT", "subResource": "exec"})
    decisions = example.mutated("AlwaysAdmit"), example.validated("AlwaysAdmit")
    assert [[result.status for result in one.results] for one in decisions] == [["pass"], ["pass"]]
