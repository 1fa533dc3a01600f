"""What the released version stored opens whole: every table, with a pin, lowered modes and shadow mode on."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

SAMPLE = Path(__file__).with_name("released")
BEFORE = [json.loads(line) for line in (SAMPLE / "rows.jsonl").read_text().splitlines()]
FLAGS = ("allowed_hosts", "exclusions", "recorded_kinds", "skip_rules")
MOVED = {
    "store.installation": {*FLAGS, "pinned_by"},
    "store.release": {"lowered"},
    "findings.notice": {"created_at"},
}
LOWERED = {"DenyIngresses": "warn", "ClusterPolicy.kyverno.io/team": "off"}


@pytest.fixture(scope="module", params=["SQLite", pytest.param("PostgreSQL", marks=pytest.mark.servers)])
def upgraded(request, tmp_path_factory):
    env = os.environ | {"GATEHOUSE_DATA_DIR": str(tmp_path_factory.mktemp("data"))}
    if request.param == "PostgreSQL":
        env["DATABASE_URL"] = request.getfixturevalue("postgres_server").create_database()
    program = [sys.executable, "-m", "tests.portal.clusters.upgrading"]
    done = subprocess.run(program, env=env, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def fields_of(upgraded, model, key):
    return next(row["fields"] for row in upgraded["rows"] if (row["model"], row["pk"]) == (model, key))


def is_kept(before, after):
    """A key of several columns may have gained the cluster, and its columns are among the fields."""
    moved = MOVED.get(before["model"], ())
    return (
        before["model"] == after["model"]
        and (isinstance(after["pk"], list) or before["pk"] == after["pk"])
        and all(item in after["fields"].items() for item in before["fields"].items() if item[0] not in moved)
    )


def with_new_keys(row):
    """The key of an object that has findings begins with its cluster."""
    if row["model"] == "findings.subject":
        return row | {"pk": f"1:{row['pk']}"}
    if row["model"] == "findings.finding":
        return row | {"fields": row["fields"] | {"subject": f"1:{row['fields']['subject']}"}}
    return row


def test_every_row_keeps_its_values(upgraded):
    expected = map(with_new_keys, BEFORE)
    assert [row for row in expected if not any(is_kept(row, after) for after in upgraded["rows"])] == []


def test_the_cluster_has_the_live_release_and_its_holds(upgraded):
    held = {"lowered_modes": LOWERED, "held_back": [], "shadow": True}
    assert (
        fields_of(upgraded, "clusters.cluster", 1).items()
        >= (held | {"live_number": 5, "pinned_by": "admin"}).items()
    )
    assert fields_of(upgraded, "store.release", 5).items() >= held.items()
    assert fields_of(upgraded, "store.release", 4).items() >= (held | {"shadow": False}).items()
    assert upgraded["documents"] == json.loads((SAMPLE / "live_documents.json").read_text())


def test_every_release_has_reached_the_cluster(upgraded):
    """Or the evidence would begin at the upgrade, and the hooks would be for no release."""
    arrivals = [row["fields"] for row in upgraded["rows"] if row["model"] == "store.arrival"]
    assert sorted((one["cluster"], one["release"]) for one in arrivals) == [(1, n) for n in range(1, 6)]
    assert fields_of(upgraded, "clusters.cluster", 1)["shared_number"] == 5


def test_the_cluster_has_the_servers_flags(upgraded):
    (before,) = (row["fields"] for row in BEFORE if row["model"] == "store.installation")
    flags = {name: before[name] for name in FLAGS}
    assert fields_of(upgraded, "store.serverflags", 1) == flags | {"cluster": 1, "has_connection": True}


def test_the_holds_and_then_the_shadow_can_be_ended(upgraded):
    assert upgraded["modes"] == [{"DenyIngresses": "audit"}, {"DenyIngresses": None}]
    assert upgraded["live"] == [7, 0]
