import pytest

from tests.admission.plugins.examples import Example
from tests.admission.plugins.openshift import limit_range, mistake, status_of
from tests.admission.plugins.tables.cluster_resource_override import (
    CONFIG,
    CPU,
    DONE,
    LIMIT,
    MEMORY,
    row,
)
from tests.admission.plugins.world import World, sized
from tests.support.engine import pod

NAME = "ClusterResourceOverride"


def test_defaults_come_first():
    defaults = limit_range({"type": "Container", "default": {"memory": "512Mi"}})
    assert row(sized(), None, defaults).mutated(NAME).object["spec"]["containers"] == [DONE]


def test_a_missing_namespace():
    assert (
        "does not exist" in status_of(Example(pod(), CONFIG, cluster=World(gone=["shop"])).mutated(NAME))[1]
    )


@pytest.mark.parametrize(
    "config, text", [({}, "is 0"), ({MEMORY: 101}, MEMORY), ({LIMIT: -1}, LIMIT), ({CPU: 101}, CPU)]
)
def test_mistakes(config, text):
    assert text in mistake(NAME, config)
