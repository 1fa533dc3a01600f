"""A rule that the screen passes gets the result that it would have got by running."""

import random

import pytest

from admission.cluster.no_cluster import NoCluster
from admission.engine.decide import decide
from admission.kube.demands import compile_walk
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Phase
from admission.policies.kyverno.anchors import parse_key
from admission.policies.kyverno.pattern_demands import ways_to_pass
from admission.policies.kyverno.patterns import compile_pattern
from tests.admission.policies.kyverno.policies import exception, policy, workload
from tests.support.engine import chain, release_of

KEYS = ["a", "b", "metadata", "labels", "a*"]
LEAVES = ["x", "x*", "*", "?*", "!x", ">0", "false", "x | z", 0, 1, True, None]
VALUES = ["x", "z", "", "false", 0, 1, True, False, None, [], {}, ["x"]]


def some_pattern(draw, depth):
    if not depth or draw.random() < 0.2:
        return draw.choice(LEAVES)
    if draw.random() < 0.25:
        return [some_pattern(draw, depth - 1) for _ in range(draw.choice([0, 1, 1, 1, 2]))]
    forms = ["{}", "{}", "=({})", "=({})", "({})", "<({})", "X({})", "^({})"]
    keys = [draw.choice(forms).format(draw.choice(KEYS)) for _ in range(draw.randrange(4))]
    return {key: some_pattern(draw, depth - 1) for key in keys}


def something_like(draw, pattern):
    if draw.random() < 0.1 or type(pattern) not in (dict, list):
        return draw.choice(VALUES)
    if type(pattern) is list:
        return [something_like(draw, item) for item in pattern for _ in range(draw.randrange(3))]
    fields = {parse_key(key)[1].replace("*", "z"): below for key, below in pattern.items()}
    return {key: something_like(draw, below) for key, below in fields.items() if draw.random() < 0.8}


def test_whatever_meets_the_demands_passes_the_pattern():
    draw, met = random.Random(1), 0
    for _ in range(1500):
        patterns = [some_pattern(draw, 4) for _ in range(3)]
        ways = ways_to_pass(patterns, ())
        walk = compile_walk((demand, 1 << place) for place, way in enumerate(ways) for demand in way)
        checks = list(map(compile_pattern, patterns))
        for value in (something_like(draw, pattern) for pattern in patterns * 3):
            for place, check in enumerate(checks):
                if not walk(value) & 1 << place:
                    met += 1
                    assert check(value) is None, (patterns[place], value)
    assert met > 4000


TAGGED = "validate: {pattern: {spec: {containers: [{image: '*:*'}]}}}"
EITHER = "validate: {anyPattern: [{spec: {hostPID: true}}, {spec: {containers: [{image: '*:*'}]}}]}"
NEVER = "{all: [{key: a, operator: Equals, value: b}]}"
RELEASES = {  # name: (documents, the statuses of an object with a tag)
    "plain": ([policy(TAGGED, EITHER)], ["pass", "pass"]),
    "preconditions": ([policy(f"preconditions: {NEVER}\n{TAGGED}")], ["skip"]),
    "an exception": ([policy(TAGGED), exception(rules=["*"])], ["skip"]),
    "an exclusion": ([policy(f"exclude: {{resources: {{namespaces: [shop]}}}}\n{TAGGED}")], []),
    "a scope": (
        [policy(TAGGED), chain({"policy": "p"}, scope={"objectSelector": {"matchLabels": {"a": "b"}}})],
        [],
    ),
    "only one applies": ([policy(TAGGED, EITHER, applyRules="One")], ["pass"]),
    "a variable that fails": (
        [policy("validate: {anyPattern: [{spec: {}}, {spec: {x: '{{ request.object.none }}'}}]}")],
        ["error"],
    ),
}


@pytest.mark.parametrize("kind", ["Pod", "CronJob"])
@pytest.mark.parametrize("documents, statuses", RELEASES.values(), ids=list(RELEASES))
def test_the_results_are_those_of_an_explained_decision_which_runs_every_rule(documents, statuses, kind):
    release = release_of(*documents)

    def results(image, explain):
        manifest = workload(kind, f"spec: {{containers: [{{name: app, image: '{image}'}}]}}")
        decision = decide(release, manifest_review(manifest, Phase.VALIDATE), NoCluster(), explain=explain)
        found = [(one.rule.name, one.mode, one.outcome, one.lifted_by) for one in decision.results]
        return [one for one in found if one[2].status != "unmatched"]

    assert [outcome.status for _, _, outcome, _ in results("nginx:1", False)] == statuses
    for image in ("nginx:1", "nginx"):
        assert results(image, False) == results(image, True)
