"""The paths that `gatehouse test` takes."""

from tests.admission.policies.gatekeeper.rig import constraint, template
from tests.support.engine import pod

CASE = {"name": "refused", "object": "pod.yaml", "assertions": [{"violations": 1}]}
SUITE = {
    "apiVersion": "test.gatekeeper.sh/v1alpha1",
    "kind": "Suite",
    "tests": [{"name": "t", "template": "template.yaml", "constraint": "constraint.yaml", "cases": [CASE]}],
}


def test_a_folder_can_be_written_as_for_gator(run):
    files = {"suite": SUITE, "template": template(), "constraint": constraint(), "pod": pod()}
    plain = run("test .", {f"library/one/{name}.yaml": one for name, one in files.items()})
    assert (plain.exit_code, "t/refused" in plain.stdout) == (0, True)
    assert [run(f"test {path}").stdout for path in ("./...", "library/...")] == [plain.stdout] * 2
    assert "'nowhere' does not exist" in run("test nowhere/...").stderr
