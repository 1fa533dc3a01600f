import pytest

from admission.base.errors import Invalid
from admission.releases.installed_plugins import catalogue
from tests.admission.plugins.examples import Example, messages
from tests.admission.plugins.kit.constraints.rows import DEV
from tests.admission.plugins.tables.initializers import CONFIG, PODS, gated, row
from tests.admission.plugins.world import World
from tests.support.engine import chain, pod, release_of, validate


def test_gates_that_a_later_mutator_removed_are_missed():
    assert messages(row(gated("b")).validated("Initializers")) == [
        "spec.schedulingGates: dev may not release a pod from a.example.com; leave the gate in place, or ask for the right to initialize pods"
    ]


@pytest.mark.parametrize(
    "message, initializers",
    [
        ("only pods can be held", [{"name": "a", "rules": [PODS, PODS | {"resources": ["secrets"]}]}]),
        ("cannot name a scheduling gate", [{"name": "a b"}]),
        ("given twice", [{"name": "a"}, {"name": "a"}]),
    ],
)
def test_mistake(message, initializers):
    with pytest.raises(Invalid, match=message):
        catalogue()["Initializers"].compile({"initializers": initializers})


def test_a_step_that_only_warns_does_not_miss_the_gates_that_it_left_out():
    release = release_of(chain({"plugin": "Initializers", "mode": "warn", "config": CONFIG}))
    assert [result.status for result in validate(release, pod(), World(), **DEV).results] == ["pass"]


def test_with_no_initializers_it_says_so():
    [warning] = Example(pod()).mutated("Initializers").results[0].outcome.warnings
    assert warning.startswith("no pod is held back")
