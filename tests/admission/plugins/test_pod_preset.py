import pytest

from admission.base.errors import Invalid
from admission.documents.schema import parse
from admission.plugins.pod_preset import PresetSpec
from admission.releases.installed_plugins import catalogue
from tests.admission.plugins.examples import Example
from tests.admission.plugins.tables.pod_preset import (
    CONFLICTS,
    A,
    B,
    preset,
)
from tests.support.engine import pod


@pytest.mark.parametrize("example", CONFLICTS.values(), ids=list(CONFLICTS))
def test_a_conflict_gives_a_warning(example):
    [warning] = example.mutated("PodPreset").results[0].outcome.warnings
    assert warning.startswith("no PodPreset is applied: in spec.")


def test_the_hash_follows_the_content():
    assert parse(PresetSpec, {"env": [A]}).digest != parse(PresetSpec, {"env": [B]}).digest


@pytest.mark.parametrize(
    "message, presets",
    [
        ("exactly one source", [preset("a", {"volumes": [{"name": "x"}]})]),
        ("spells this source 'emptyDir'", [preset("a", {"volumes": [{"name": "x", "emptydir": {}}]})]),
        ("put it in quotes", [preset("a", {"env": [{"name": "PORT", "value": 80}]})]),
        ("up to 53", [preset("a" * 54, {})]),
        ("given twice", [preset("a", {}), preset("a", {})]),
    ],
)
def test_mistake(message, presets):
    with pytest.raises(Invalid, match=message):
        catalogue()["PodPreset"].compile({"presets": presets})


def test_with_no_presets_it_says_so():
    [warning] = Example(pod()).mutated("PodPreset").results[0].outcome.warnings
    assert warning.startswith("nothing is added, as there are no PodPresets")
