"""`validate.assert`, beside Kyverno."""

import pytest

from admission.base.errors import Invalid
from tests.admission.policies.kyverno.policies import kyverno_verdicts, our_verdicts, policy, workload
from tests.support.engine import release_of, validate

POD = "{metadata: {labels: {team: a}}, spec: {hostPID: true, priority: 1}}"
RESOURCES = [workload(pod=POD), workload("CronJob", POD, name="cron")]

CASES = {  # the tree for `object`: the verdict
    "{spec: {hostPID: true, priority: 1}}": "pass",
    "{metadata: {labels: {team: b}}}": "fail",
    "{metadata: {labels: {team: '*'}}}": "fail",
    "{spec: {hostIPC: false}}": "fail",
    "{spec: {hostIPC: null}}": "fail",
    "{spec: {(hostIPC): null}}": "pass",
    "{spec: {'(priority > `0`)': true, priority: '(`1`)'}}": "pass",
    "{spec: {~.containers: {\"(ends_with(image, ':latest'))\": false}}}": "pass",
    "{spec: {~.(containers): {name: web}}}": "fail",
    "{spec: {containers: [{name: app}]}}": "pass",
    "{spec: {containers: [{}, {}]}}": "fail",
    "{spec: {(abs(containers)): 1}}": "error",
}


def asserting(tree, name="p"):
    return policy(f"validate: {{assert: {{object: {tree}}}}}", name=name)


@pytest.mark.parametrize("tree, verdict", CASES.items())
def test_a_pod_and_its_controller(tree, verdict):
    assert list(our_verdicts([asserting(tree)], RESOURCES).values()) == [verdict, verdict]


@pytest.mark.servers
def test_kyverno_gives_the_same(kyverno, tmp_path):
    policies = [asserting(tree, f"c{number}") for number, tree in enumerate(CASES)]
    assert our_verdicts(policies, RESOURCES) == kyverno_verdicts(kyverno, tmp_path, policies, RESOURCES)


@pytest.mark.parametrize("tree", ["{data: {key: other}}", "{data: {(abs(key)): 1}}"])
def test_a_secret_is_not_quoted(tree):
    rule = f"{{match: {{resources: {{kinds: [Secret]}}}}, validate: {{assert: {{object: {tree}}}}}}}"
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"key": "aHVzaA=="}}
    (result,) = validate(release_of(policy(rule)), secret).results
    assert result.outcome.violations
    assert "aHVzaA" not in result.outcome.message


@pytest.mark.parametrize(
    "tree, message",
    [("{objct: {}}", "did you mean 'object'"), ("{object: {(spec)->s: {}}}", "bindings are not supported")],
)
def test_mistakes(tree, message):
    with pytest.raises(Invalid, match=message):
        release_of(policy(f"validate: {{assert: {tree}}}"))
