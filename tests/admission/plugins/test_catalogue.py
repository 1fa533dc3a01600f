import copy
import json
import os
import re
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from admission.base.errors import Invalid
from admission.cluster.queries import Access, Get, ListObjects
from admission.kube.review import Phase
from admission.releases.installed_plugins import catalogue
from admission.rule import Status
from admission.values import with_value
from devtools.catalogue import PAGE, config_rows, render
from tests.admission.plugins.all_tables import TABLES
from tests.admission.replay.recording import Recording, counts
from tests.support.engine import chain
from tests.support.shared import ROOT

NEVER_PATCH = {"AlwaysDeny", "NamespaceLifecycle", "NodeRestriction"}
"""These use the mutating phase only to refuse, as they do in the apiserver."""
ROWS = [
    pytest.param(name, row, id=f"{name}: {title}")
    for name, table in TABLES.items()
    for title, row in table.items()
]


@pytest.mark.parametrize(
    "name", [name for name in TABLES if name not in ("AlwaysAdmit", "NamespaceAutoProvision")]
)
def test_examples_show_both_sides(name):
    plugin, examples = catalogue()[name], TABLES[name].values()
    if "validate" in plugin.phases or name in NEVER_PATCH:
        assert {bool(example.refused) for example in examples} == {True, False}
    if "mutate" in plugin.phases and name not in NEVER_PATCH:
        assert any(example.becomes for example in examples)


@pytest.mark.parametrize("name, example", ROWS)
def test_example(name, example):
    before = copy.deepcopy(example.manifest)
    first = example.mutated(name)
    decisions = [first]
    if first.allowed:
        if example.becomes:
            assert first.object == example.becomes
        else:
            assert not first.patch
        after = replace(example, manifest=example.becomes or example.manifest)
        assert not after.mutated(name).patch
        decisions.append(after.validated(name))
    outcomes = [result.outcome for decision in decisions for result in decision.denials]
    assert [outcome.message for outcome in outcomes if outcome.status is Status.ERROR] == []
    assert [violation.place for outcome in outcomes for violation in outcome.violations] == example.refused
    assert example.manifest == before
    assert [query for decision in decisions for query in undeclared(decision)] == []


@pytest.mark.parametrize("name, example", ROWS)
def test_example_is_replayed(name, example):
    """On traffic that came before the plugin, and then without it on the traffic that it met."""
    step = chain({"plugin": name, "config": example.config or {}})
    now = time.time_ns() // 1_000_000  # some examples hold reservations that were just made
    before, under = Recording(start=now), Recording(step, cluster=example.cluster, start=now)
    for recording in (before, under):
        first = recording.call(Phase.MUTATE, example.manifest, **example.request)
        if first.allowed:
            recording.call(Phase.VALIDATE, first.object or example.manifest, **example.request)
    added, removed = before.replay(step, live=example.cluster), under.replay()
    denied = not under.decisions[-1].allowed
    assert added["unknown"] or added["newly_denied"] == denied
    assert removed["unknown"] or removed["newly_allowed"] == denied
    assert counts(under.replay(step)) == {"total": 1}


def undeclared(decision):
    """Lookups and writes that the rules' `reads` miss, and that a cluster's RBAC would therefore refuse."""
    declared = {(read.resource, read.verb) for result in decision.results for read in result.rule.reads}
    for query in decision.facts.answers:
        match query:
            case Get(_, resource) if (resource, "get") not in declared:
                yield query
            case ListObjects(_, resource) if (resource, "list") not in declared:
                yield query
            case Access() if ("subjectaccessreviews", "create") not in declared:
                yield query
    for write in (write for result in decision.results for write in result.writes):
        verb = "update" if "resourceVersion" in json.loads(write.body)["metadata"] else "create"
        if (f"{write.resource}/{write.subresource}".rstrip("/"), verb) not in declared:
            yield write


@pytest.mark.parametrize("name", TABLES)
def test_every_field_is_described(name):
    schema = catalogue()[name].config.model_json_schema()
    assert [field for field, *_, description in config_rows(schema, schema) if not description] == []


@pytest.mark.parametrize("name", TABLES)
def test_no_stored_config_names_a_file_or_a_command(name):
    plugin = catalogue()[name]
    schema = plugin.config.model_json_schema()
    fields = [field.strip("`") for field, *_ in config_rows(schema, schema)]
    files = [field for field in fields if re.search(r"(\b(file|command|exec)|File|Command|Dir)s?$", field)]
    assert bool(files) == bool(plugin.read_files)
    for field in files:
        with pytest.raises(Invalid, match="a stored config may not name a file"):
            plugin.compile(with_value({}, tuple(field.split(".")), "kubeconfig"))


@pytest.mark.parametrize("name", TABLES)
def test_an_unknown_field_is_refused(name):
    with pytest.raises(Invalid, match="there is no field 'misspelt'"):
        catalogue()[name].compile({"misspelt": 1})


def test_the_docs_are_current():
    assert PAGE.read_text(encoding="utf-8") == render(), "run: python -m devtools.catalogue"


def test_another_package_adds_the_documented_plugin(tmp_path):
    recipe = (ROOT / "docs" / "writing-plugins.md").read_text()
    (tmp_path / "few_containers.py").write_text(re.search(r"```python\n(.*?)```", recipe, re.DOTALL)[1])
    record = tmp_path / "few_containers-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: few-containers\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[gatehouse.plugins]\nFewContainers = few_containers:PLUGIN\n")
    script = """
import sys
from portal.cli import main
from tests.admission.plugins.examples import Example, messages
from tests.support.engine import pod

main(["plugins", "-o", "json"], standalone_mode=False)
assert "django" not in sys.modules
found = messages(Example(pod(), {"maxContainers": 0}).validated("FewContainers"))
assert found == ["spec.containers: there are too many containers; split the pod"], found
"""
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    listed = {row["name"]: row for row in json.loads(run.stdout)}
    assert listed.keys() == {*TABLES, "FewContainers"}
    assert listed["FewContainers"]["phases"] == ["validate"]
    assert list(listed["FewContainers"]["config_schema"]["properties"]) == ["maxContainers"]
