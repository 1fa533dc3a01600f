"""A container that a later step adds meets the plugins that fill in defaults, as it does in the apiserver."""

import json

import pytest

from tests.admission.plugins.all_tables import TABLES
from tests.admission.policies.kyverno.policies import policy
from tests.support.engine import chain, mutate, release_of


@pytest.mark.parametrize(
    "name",
    ["AlwaysPullImages", "ExtendedResourceToleration", "InitialResources", "LimitRanger", "ServiceAccount"],
)
def test_it_gets_what_it_would_have_got_from_the_start(name):
    example = next(one for one in TABLES[name].values() if one.becomes and not one.request)
    spec = example.manifest["spec"]
    patch = [{"op": "replace", "path": "/spec/containers", "value": spec["containers"]}]
    adding = policy("mutate: {}")
    adding["spec"]["rules"][0]["mutate"] = {"patchesJson6902": json.dumps(patch)}
    release = release_of(adding, chain({"plugin": name, "config": example.config or {}}, {"policy": "p"}))
    without = example.manifest | {"spec": spec | {"containers": []}}
    found = mutate(release, without, example.cluster).object["spec"]
    assert found["containers"] == example.becomes["spec"]["containers"]
    assert sorted(map(str, found.get("tolerations", ()))) == sorted(
        map(str, example.becomes["spec"].get("tolerations", ()))
    )
