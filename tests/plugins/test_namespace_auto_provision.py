import json

import pytest

from tests.plugins.examples import Example
from tests.plugins.world import World, updating
from tests.support.engine import pod

EXAMPLES = {
    "it exists": Example(pod(), cluster=World()),
    "it is missing": Example(pod(), cluster=World(gone=["shop"])),
    "an update": Example(pod(), cluster=World(gone=["shop"]), request=updating(pod())),
}


@pytest.mark.parametrize("title", EXAMPLES)
def test_only_a_create_in_a_missing_namespace_writes(title):
    results = EXAMPLES[title].mutated("NamespaceAutoProvision").results
    written = [json.loads(write.body)["metadata"] for result in results for write in result.writes]
    assert written == ([{"name": "shop"}] if title == "it is missing" else [])
