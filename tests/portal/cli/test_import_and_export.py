"""`gatehouse import` and `export`, run as a user runs them."""

import sqlite3
from contextlib import closing

import pytest

from admission.base.data_folder import DataDir
from admission.documents.yaml import dump_value
from devtools.environment import clean_environment
from devtools.warm import run_warm
from tests.support.engine import chain
from tests.support.policies import label_policy


@pytest.fixture
def gatehouse(tmp_path):
    def run(*arguments, store="data", input="", **environment):
        env = clean_environment(**environment)
        return run_warm([*arguments, "--data-dir", store], cwd=tmp_path, env=env, input=input)

    return run


@pytest.fixture
def write(tmp_path):
    def make(files):
        for name, text in files.items():
            path = tmp_path / "repo" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    return make


def test_a_git_folder(gatehouse, write, tmp_path):
    write(
        {
            "base/team.yaml": label_policy(),
            "base/kustomization.yaml": "resources: [team.yaml]\n",
            "base/patch.yaml": "- {op: remove, path: /a}\n",
            "apps/web.yml": "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\n",
            "apps/gpu.yaml": "apiVersion: nvidia.com/v1\nkind: ClusterPolicy\nmetadata: {name: gpu}\n",
            "chart/Chart.yaml": "name: chart\n",
            "chart/templates/policy.yaml": "{{- if .Values.on }}\nkind: ClusterPolicy\n{{- end }}\n",
            ".github/bad.yaml": "a: [",
            "old/team.yaml": label_policy(),
        }
    )
    twice = gatehouse("import", "repo")
    assert twice.returncode == 2
    assert "repo/old/team.yaml:2" in twice.stderr
    assert "repo/base/team.yaml:2" in twice.stderr

    dry = gatehouse("import", "repo", "--exclude", "old", "--publish", "--dry-run", store="untouched")
    assert dry.stdout.splitlines() == [
        "new      ClusterPolicy/require-team",
        "Skipped 5 documents that are no policy, 1 chart template, 1 hidden folder or file, 1 excluded path.",
        "1 document: 1 new, 0 changed, 0 unchanged. This would be release 1. Dry run: nothing was stored.",
    ]
    assert "kubectl kustomize repo/base | gatehouse import -" in dry.stderr
    assert "helm template repo/chart | gatehouse import -" in dry.stderr
    assert not (tmp_path / "untouched").exists()


def test_an_empty_import_says_so_and_a_reader_does_not_wait_for_a_writer(gatehouse, tmp_path):
    empty = gatehouse("import", "-", "--publish", input="# nothing\n---\n")
    assert empty.returncode == 0
    assert empty.stdout == "Found no policy, chain or exception, so nothing was imported.\n"
    with closing(sqlite3.connect(DataDir(tmp_path / "data").database)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        reader = gatehouse("decisions")
    assert (reader.returncode, reader.stderr) == (0, "")


def test_a_bad_file_exits_2_with_its_line_and_stores_nothing(gatehouse, write):
    other = "apiVersion: kyverno.io/v2\nkind: UnheardPolicy\nmetadata: {name: c}\n"
    write(
        {"a.yaml": label_policy("a"), "b.yaml": label_policy("b").replace("kinds", "kind"), "c.yaml": other}
    )
    result = gatehouse("import", "repo", "--publish")
    assert result.returncode == 2
    assert "repo/b.yaml:12, ClusterPolicy 'b'" in result.stderr
    assert (
        "repo/c.yaml:2, UnheardPolicy 'c', kind: the kind UnheardPolicy of 'kyverno.io/v2' is not"
        in result.stderr
    )
    assert gatehouse("export").stdout == ""


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgres", marks=pytest.mark.servers)])
def test_export_and_import_round_trip(gatehouse, request, database):
    first = {"DATABASE_URL": request.getfixturevalue("postgres")} if database == "postgres" else {}
    steps = {"plugin": "DenyIngresses", "mode": "off"}, {"policy": "a"}, {"policy": "b"}
    text = "---\n".join((label_policy("a"), label_policy("b", "größe"), dump_value(chain(*steps))))
    gatehouse("import", "-", "--publish", "--mode", "warn", input=text, **first)
    gatehouse("import", "-", "--publish", input=dump_value(chain(*steps[:2])), **first)
    exported = gatehouse("export", **first).stdout
    assert label_policy("b", "größe") in exported
    assert "chained: true\n  mode: warn" in exported

    assert (
        "ClusterPolicy/b is off" in gatehouse("import", "-", "--publish", store="copy", input=exported).stderr
    )
    assert gatehouse("export", "--release", "live", store="copy").stdout == exported


def test_a_source_is_pruned_only_after_a_clean_read(gatehouse, write, tmp_path):
    push = ("import", "repo", "--source", "git", "--prune", "--publish")
    write({"a.yaml": label_policy("a"), "b.yaml": label_policy("b")})
    gatehouse(*push)
    write({"b.yaml": "a: ["})
    assert gatehouse(*push).returncode == 2
    (tmp_path / "repo/b.yaml").unlink()
    assert gatehouse(*push).stdout.splitlines() == [
        "removed  ClusterPolicy/b",
        "1 document: 0 new, 0 changed, 1 unchanged; 1 removed. Published release 2.",
    ]
