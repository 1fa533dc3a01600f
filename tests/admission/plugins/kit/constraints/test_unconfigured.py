import pytest

from tests.admission.plugins.examples import Example
from tests.support.engine import pod


@pytest.mark.parametrize(
    "plugin, field",
    [("PodPreset", "presets"), ("InitialResources", "estimates"), ("Initializers", "initializers")],
)
def test_a_mutator_with_no_config_says_so(plugin, field):
    decision = Example(pod()).mutated(plugin)
    assert (decision.allowed, bool(decision.patch)) == (True, False)
    assert f"`{field}`" in decision.results[0].outcome.warnings[0]
