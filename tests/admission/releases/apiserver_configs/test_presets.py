import re

import pytest
from click.testing import CliRunner

from admission.releases.apiserver_configs.presets import OFF_BY_DEFAULT, PRESETS
from admission.releases.installed_plugins import catalogue
from portal.cli import main
from tests.support.engine import release_of
from tests.support.shared import shared


def test_the_combined_chain_is_openshifts():
    table = shared("spec", "plugins-openshift.md").read_text().split("```")[1]
    rows = sorted((int(place), sign, name) for place, sign, name in re.findall(r"(\d+) ([-+])(\S+)", table))
    assert list(PRESETS["combined"]) == [name for _, _, name in rows]
    assert {name for _, sign, name in rows if sign == "-"} == OFF_BY_DEFAULT
    assert (len(rows), len(PRESETS["kube"]), len(PRESETS["openshift"])) == (50, 43, 13)
    assert {*PRESETS["kube"], *PRESETS["openshift"]} == set(PRESETS["combined"]) <= catalogue().keys()


@pytest.mark.parametrize("name", ["OpenShift", "Kube"])
def test_so_are_the_shorter_chains(name):
    text = shared("spec", "plugins-openshift.md").read_text()
    listed = re.search(rf"\*\*{name}, \d+ plugins[^:]*:\**(.*?)\.\n\n", text, re.DOTALL)[1]
    assert list(PRESETS[name.lower()]) == listed.replace(",", " ").split()


@pytest.mark.parametrize("name", PRESETS)
@pytest.mark.parametrize("flags", [[], ["--with-built-in"]])
def test_a_preset_leaves_off_what_the_apiserver_runs_and_says_so(name, flags):
    release = release_of(CliRunner().invoke(main, ["preset", name, *flags]).stdout)
    on = {step.name for step, _ in release.active_rules()}
    assert "OwnerReferencesPermissionEnforcement" in on
    assert on.isdisjoint(OFF_BY_DEFAULT)
    assert ("ResourceQuota" in on) == bool(flags)
    assert ("ResourceQuota" in release.steps[-1].chain.spec.description) != bool(flags)
